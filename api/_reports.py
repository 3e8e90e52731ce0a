"""Summaries of a store: its numbers, and what a consolidation did."""

from collections import Counter
from datetime import datetime

import numpy as np
from msgspec import Struct

from ebbtide.actors.runtime.system import Runtime
from ebbtide.actors.runtime.worker import PassContext, Worker, run_in_rounds
from ebbtide.audit.events import Event, event
from ebbtide.commands.transaction import Committer
from ebbtide.events import limits
from ebbtide.events.base import Status
from ebbtide.events.codec import EVENTS, kind_of
from ebbtide.events.errors import StoreError
from ebbtide.events.units import ONE, to_datetime
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.reviews import waiting
from ebbtide.projections.search.keys import Field, key
from ebbtide.projections.state import State
from ebbtide.projections.table import Array
from ebbtide.projections.tiers import places_of, tally
from ebbtide.recall.filters import in_scopes, scope_numbers, with_status
from ebbtide.recall.ordering import listed
from ebbtide.recall.records import Record, record
from ebbtide.store.store import Store

_TOP_TAGS = 10
_TOP_MEMORIES = 5
_MOST_DECISIONS = 10_000  # many more would set off full garbage collections, which hold up every reader
_KINDS = {kind_code(kind_of(body)): kind_of(body) for body in EVENTS}


class Stats(Struct, frozen=True, kw_only=True):
    position: int
    memories: int  # the current ones; the figures from `tags` to `newest` are about these
    tiers: dict[str, int]
    statuses: dict[str, int]
    scopes: int
    tags: int
    contexts: int
    mean_importance: float
    oldest: datetime | None
    newest: datetime | None
    links: int
    clusters: int
    reviews: int  # waiting for a verdict
    embedder: str | None  # the store's, which may not be this process's
    backlog: dict[str, int]  # for each actor, the memories that it has yet to look at
    problems: dict[str, str]  # for each actor or follower of this process that is failing, why


class Report(Struct, frozen=True, kw_only=True):
    """What a consolidation decided, or in a dry run would decide."""

    dry_run: bool
    position: int
    counts: dict[str, int]  # decisions by kind
    decisions: list[Event]  # up to 10,000; links and clusters are the first to be left out
    recurring_tags: dict[str, int]
    most_important: list[Record]
    reviews: int
    problems: dict[str, str]


def scope_mask(state: State, scope: str | None) -> Array:
    return in_scopes(state, None if scope is None else scope_numbers(state, [limits.name(scope, "scope")]))


def _waiting_reviews(state: State, in_scope: Array) -> int:
    return sum(bool(in_scope[state.queue.reviews[position].memory]) for position in waiting(state))


def stats(runtime: Runtime, scope: str | None) -> Stats:
    store, state, m = runtime.store, runtime.store.state, runtime.store.state.memories
    in_scope, now = scope_mask(state, scope), runtime.clock()
    known = in_scope & with_status(state, None)
    current = known & with_status(state, Status.CURRENT)
    places, at = tally(places_of(m["status"][known], m["tier"][known])), m["at"][current]
    tiers = {tier: places.pop(tier) for tier in ("short_term", "long_term", "archived")}
    links, labels = state.links, store.index().labels
    return Stats(
        position=state.position,
        memories=len(at),
        tiers=tiers,
        statuses={"current": len(at), **places},
        scopes=len(np.unique(m["scope"][current])),
        tags=len(labels.census(Field.TAG, current)[0]),
        contexts=len(labels.census(Field.CONTEXT, current)[0]),
        mean_importance=float(m["importance"][current].mean()) / ONE if len(at) else 0.0,
        oldest=to_datetime(int(at.min())) if len(at) else None,
        newest=to_datetime(int(at.max())) if len(at) else None,
        links=int(np.count_nonzero(links["live"] & current[links["source"]] & current[links["target"]])),
        clusters=int(np.count_nonzero(np.bincount(m["cluster"][current])[1:] > 1)),
        reviews=_waiting_reviews(state, in_scope),
        embedder=state.meta.embedder or None,
        backlog={worker.name: int(in_scope[worker.backlog(store, now)].sum()) for worker in runtime.workers()},
        problems=runtime.problems(),
    )


def consolidate(
    runtime: Runtime, workers: list[Worker], passes: PassContext, context: str | None, dry_run: bool
) -> Report:
    problems: dict[str, str] = {}
    if dry_run:
        # The real actors and the real writer's checks, on a copy of the state that is then thrown away.
        with runtime.store as live:
            passes.store = live.branch(live.state.fork())
        passes.submit = Committer(passes.store, runtime.clock, runtime.model).submit

        def guarded(worker: Worker, passes: PassContext) -> None:
            try:
                worker.run(passes)
            except StoreError:
                raise
            except Exception as error:
                problems[worker.name] = f"{type(error).__name__}: {error}"

        run_in_rounds(passes, [worker for worker in workers if worker.name != "judge"], guarded)
    else:
        runtime.run(workers, passes)
    with passes.store as store:
        kinds = store.state.times["kind"].copy()
    counts, listed_positions = _tallied(kinds, np.array(passes.decided))
    decisions = []
    for position in listed_positions:
        passes.pause()
        with passes.store.lock:
            decisions.append(event(passes.store, position, passes.store.event_at(position)))
    with passes.store as store:
        in_scope = scope_mask(store.state, passes.scope)
        tags, important = _overview(store, in_scope, context, runtime.clock())
        return Report(
            dry_run=dry_run,
            position=runtime.store.state.position,
            counts=counts,
            decisions=decisions,
            recurring_tags=tags,
            most_important=important,
            reviews=_waiting_reviews(store.state, in_scope),
            problems=runtime.problems() | problems,
        )


def _tallied(kinds: Array, decided: Array) -> tuple[dict[str, int], list[int]]:
    """The decisions' counts by kind, and the positions of those to list."""
    codes = kinds[decided - 1]
    by_weight = np.argsort((codes == kind_code("linked")) | (codes == kind_code("clustered")), kind="stable")
    counts = {_KINDS[code]: count for code, count in Counter(codes.data).items()}
    return counts, np.sort(decided[by_weight[:_MOST_DECISIONS]]).tolist()


def _overview(store: Store, in_scope: Array, context: str | None, now: int) -> tuple[dict[str, int], list[Record]]:
    state, labels = store.state, store.index().labels
    current = in_scope & with_status(state, Status.CURRENT)
    if context is not None:
        current &= labels.holders(key(Field.CONTEXT, context), len(current))
    keys, counts, examples = labels.census(Field.TAG, current)
    tags: dict[str, int] = {}
    for place in np.argsort(-counts, kind="stable")[:_TOP_TAGS]:
        if counts[place] > 1 and (content := store.content(int(examples[place]))):
            tags |= {tag: int(counts[place]) for tag in content.tags if key(Field.TAG, tag) == keys[place]}
    best = listed(state, np.flatnonzero(current), "important", now, _TOP_MEMORIES)
    by_count = dict(sorted(tags.items(), key=lambda item: (-item[1], item[0])))
    return by_count, [record(store, row, now) for row in best.tolist()]
