"""Simulates what the actors would have decided under another policy, without changing the store."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ebbtide.actors import revise
from ebbtide.actors.rules import RULES
from ebbtide.actors.runtime.passes import RuleWorker
from ebbtide.actors.runtime.worker import PassContext, run_in_rounds
from ebbtide.audit.rerun import RunAgain, is_actors
from ebbtide.audit.trends import Move, move
from ebbtide.commands.transaction import Command, Committer, Transaction
from ebbtide.events import vocabulary as v
from ebbtide.events.codec import Envelope, kind_of
from ebbtide.events.errors import DamagedStoreError, InvalidInputError
from ebbtide.events.policy import Policy, amended
from ebbtide.events.units import SECOND_US, Progress, to_datetime
from ebbtide.projections.ids import id_of
from ebbtide.projections.kinds.base import KINDS, InWhatIf
from ebbtide.projections.state import ERASED
from ebbtide.projections.table import Array
from ebbtide.projections.tiers import places_at, rows_at, tally
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.store.log import ScratchLog, scan
from ebbtide.store.store import Store

Changes = Policy | Mapping[str, Any]

_HOUR_US = 3600 * SECOND_US
_REPORT_EVERY = 256


class Outcome(Struct, frozen=True, kw_only=True):
    """How one of the two runs ended."""

    tiers: dict[str, int]
    decisions: dict[str, int]  # by kind
    inapplicable: int  # callers' events that no longer applied, such as a verdict on a question never put


class Contrast(Struct, frozen=True):
    """The ids that one run, at some time, treated in this way, and the other never did."""

    only_original: tuple[str, ...]
    only_what_if: tuple[str, ...]


class WhatIf(Struct, frozen=True, kw_only=True):
    """Two runs of the callers' events on one schedule: under the log's own policy, and under the other."""

    position: int
    until: datetime
    events: int  # callers' events that were run
    erased: int  # and those left out, as they concern erased memories
    original: Outcome
    what_if: Outcome
    archived: Contrast
    promoted: Contrast
    merged: Contrast
    moves: list[Move]  # memories that end elsewhere: `before` in the original run, `after` in the other


class _Emit(Command[int], frozen=True):
    body: v.Created | v.PolicyChanged

    def apply(self, txn: Transaction) -> int:
        return txn.emit(self.body)


class _Run:
    """The real writer and deciders on a log in memory. It reads the store's keys, and writes nothing to disk."""

    def __init__(self, original: Store, changes: Changes) -> None:
        self.store = Store(ScratchLog(), original.keys)
        self.inapplicable = 0
        self._original = original
        self._changes = changes
        self._now = 0
        self._committer = Committer(self.store, lambda: self._now, GuardedEmbedder(None))
        self._deciders = [RuleWorker(rule) for rule in RULES if rule is not revise.RULE]  # its findings are given
        self._moved: dict[int, int] = {}

    def consolidate(self, at: int) -> None:
        self._now = at
        run_in_rounds(PassContext(self.store, self._committer.submit, self._committer.clock), self._deciders)

    def rerun(self, position: int, event: Envelope) -> None:
        self._now, body = event.at, event.body
        if isinstance(body, v.Created | v.PolicyChanged):
            self._committer.submit(_Emit(replace(body, policy=amended(body.policy, self._changes))))
        elif not self._committer.submit(RunAgain(self._original, position, event, self._moved)):
            self.inapplicable += KINDS[type(body)].in_what_if is InWhatIf.TRIED

    def results(self) -> tuple[Outcome, Array, dict[str, set[int]]]:
        """Also each row's place at the end, and the rows that were ever archived, promoted or merged."""
        state, decisions = self.store.state, Counter[str]()
        treated: dict[str, set[int]] = {"archived": set(), "promoted": set(), "merged": set()}
        for _, event in scan(self.store.log):
            body = event.body
            if is_actors(event):
                decisions[kind_of(body)] += 1
            if isinstance(body, v.Archived | v.Promoted):
                treated[kind_of(body)].add(body.memory)
            elif isinstance(body, v.Merged | v.Consolidated):
                treated["merged"].update([body.twin] if isinstance(body, v.Merged) else body.sources)
        (places,) = places_at(state, [state.position])
        outcome = Outcome(
            tiers=tally(places), decisions=dict(sorted(decisions.items())), inapplicable=self.inapplicable
        )
        return outcome, np.pad(places, (0, self._original.state.memories.size - len(places))), treated


def what_if(live: Store, changes: Changes, until: int | None, progress: Progress | None) -> WhatIf:
    while True:
        with live:
            amended(live.state.meta.policy, changes)  # a bad policy is refused before any work
            original = live.branch(live.state.fork())
        try:
            found = _compared(original, changes, until, progress)
        except DamagedStoreError:
            if not _erased_since(live, original):
                raise
        else:
            if not _erased_since(live, original):
                return found


def _erased_since(live: Store, original: Store) -> bool:
    """If so, texts vanished while the runs were reading them, and the runs must start again."""
    with live:
        return live.state.meta.last_erase > original.state.position


def _passes_between(earlier: int, later: int) -> list[int]:
    """The schedule is hourly. Energy only falls between events, so the passes inside a gap add nothing to its last."""
    first, last = earlier // _HOUR_US + 1, later // _HOUR_US
    return sorted({first * _HOUR_US, last * _HOUR_US}) if first <= last else []


def _compared(original: Store, changes: Changes, until: int | None, progress: Progress | None) -> WhatIf:
    state, runs = original.state, (_Run(original, {}), _Run(original, changes))
    now, end, events, erased = state.times.at[0], state.times.at[state.position - 1], 0, 0
    if until is not None and until < end:
        raise InvalidInputError(f"until is before the last event, which was logged at {to_datetime(end).isoformat()}")
    for position, event in scan(original.log):
        body = event.body
        if progress and (position % _REPORT_EVERY == 0 or position == state.position):
            progress("what if", position, state.position)
        if (part := KINDS[type(body)].in_what_if) is InWhatIf.LEFT_OUT or (is_actors(event) and part is InWhatIf.TRIED):
            continue
        if part is InWhatIf.TRIED:
            gone = [state.memories.status[row] == ERASED for row in rows_at(state, position)]
            if all(gone) if isinstance(body, v.Recalled) else any(gone):
                erased += 1
                continue
            events += 1
        # A verdict or an undo answers the actors, so they get their turn first.
        passes = _passes_between(now, event.at) + [event.at] * isinstance(body, v.Answered | v.Undone)
        for run in runs:
            for at in passes:
                run.consolidate(at)
            run.rerun(position, event)
        now = event.at
    end = end if until is None else until
    for run in runs:
        for at in (*_passes_between(now, end), end):
            run.consolidate(at)
    (first, before, did), (second, after, would) = (run.results() for run in runs)

    def contrast(kind: str) -> Contrast:
        sides = did[kind] - would[kind], would[kind] - did[kind]
        return Contrast(*(tuple(id_of(state, row) for row in sorted(rows)) for rows in sides))

    return WhatIf(
        position=state.position,
        until=to_datetime(end),
        events=events,
        erased=erased,
        original=first,
        what_if=second,
        archived=contrast("archived"),
        promoted=contrast("promoted"),
        merged=contrast("merged"),
        moves=[move(original, row, before[row], after[row]) for row in np.flatnonzero(before != after).tolist()],
    )
