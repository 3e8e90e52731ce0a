"""A coding agent's conversation, as the hooks see it: what it is given at each step, and what is kept of it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Literal, cast

import numpy as np
import pykka
from msgspec.structs import replace

from ebbtide.actors.runtime.system import Runtime
from ebbtide.actors.runtime.worker import PassContext, PostponedError
from ebbtide.adapters.agents.capture import capture, cleaned
from ebbtide.adapters.agents.context import Entry, written
from ebbtide.commands.drafts import Arguments, Draft, drafted
from ebbtide.commands.embedding import EMBEDDER
from ebbtide.commands.giving import RecordTurn
from ebbtide.commands.transaction import Submit
from ebbtide.events.errors import ModelError, StoreError
from ebbtide.projections.ids import row_of
from ebbtide.projections.table import Array
from ebbtide.recall.conversations import held_by, worth_a_brief
from ebbtide.recall.filters import scope_numbers, unexpired
from ebbtide.recall.gate import Gate
from ebbtide.recall.ordering import with_conflicts, with_versions
from ebbtide.recall.population import Population
from ebbtide.recall.ranking import Ranked
from ebbtide.recall.records import record
from ebbtide.store.store import Store
from ebbtide.text.small_talk import is_small_talk

BRIEF_TOKENS, PROMPT_TOKENS = 600, 400
_MOST_IN_A_BRIEF, _MOST_FOR_A_PROMPT = 60, 3
_MOST_WORDS_TO_EMBED = 4000  # about a second; a server or `ebbtide recall` sees to more
LOCK_SECONDS = 1.5  # how long a hook waits for another process's write

Step = tuple[str, RecordTurn]  # the text to add to the agent's context, and the command that logs the step


class Conversation:
    """It leaves each step's logging to its caller, so a store that cannot be written to still gives its memories."""

    def __init__(self, runtime: Runtime, name: str, client: str, scopes: tuple[str, ...], captures: bool) -> None:
        """Turns are saved to the last of `scopes`."""
        self._runtime, self._name, self._client = runtime, name, client
        self._scopes, self._captures = scopes, captures
        self._now = runtime.clock()
        self.fault = ""  # something that a step had to do without

    def start(self, *, afresh: bool) -> Step:
        """The brief. Unless the conversation starts `afresh`, only the part that it does not hold yet."""
        with self._runtime.priority, self._runtime.store as store:
            people, allowed = self._people(store)
            rows = self._with_rivals(store, allowed, worth_a_brief(store, people, allowed, self._now))
            entries = _distinct(self._entry(store, row) for row in islice(rows, _MOST_IN_A_BRIEF))
            held = None if afresh else held_by(store, people, self._name)
        entries = [entry for entry in entries if entry.record.pinned or not entry.record.outdated_by]
        text, given = written(entries, BRIEF_TOKENS)
        if held is not None:
            missing = [row for row in given if not (held.given[row] or held.said[row])]
            text, given = written((entry for entry in entries if entry.row in missing), BRIEF_TOKENS)
        return text, RecordTurn(self._name, None, given, afresh=afresh, brief=True)

    def compacted(self) -> Step:
        """For a client that takes no text at that moment. The next prompt brings the brief."""
        return "", RecordTurn(self._name, afresh=True)

    def said(self, text: str, author: Literal["user", "assistant"]) -> Step:
        return "", RecordTurn(self._name, self._draft(text, author))

    def prompted(self, prompt: str) -> Step:
        """The memories that bear on the prompt, and that the conversation does not hold yet."""
        runtime, words = self._runtime, cleaned(prompt)[0]
        gate, said = Gate(words, runtime.model), self._draft(prompt, "user")
        with runtime.priority:
            with runtime.store as store:
                people, allowed = self._people(store)
                held, meta = held_by(store, people, self._name), store.state.meta
                # A server soon embeds this conversation's own turns by itself, and they are not searched for.
                waiting = people.unembedded[~held.said[people.unembedded] | (not runtime.model.warm)]
                words_waiting = people.index.documents["length"][people.unembedded].sum() if len(waiting) else 0
                parts = gate.parts(people) if allowed.any() and not (gate.is_vague or is_small_talk(words)) else []
            if held.awaits_brief:
                text, command = self.start(afresh=False)
                return text, replace(command, said=said)
            entries = []
            if parts:
                try:
                    runtime.model.require_match(meta)
                    gate.embed(parts)
                    if 0 < words_waiting <= _MOST_WORDS_TO_EMBED:
                        self._embed_waiting()
                except ModelError as error:
                    self.fault = f"memories were found by keyword only: {error}" if runtime.model.exists else ""
                entries = self._bearing(gate)
        text, given = written(entries, PROMPT_TOKENS)
        return text, RecordTurn(self._name, said, given)

    def _embed_waiting(self) -> None:
        """Saving does not load the model, so a search first embeds what was said since the last one."""
        runtime = self._runtime
        with suppress(pykka.Timeout, PostponedError, StoreError):
            submit = cast(Submit, partial(runtime.writer.ask, timeout=LOCK_SECONDS))
            for scope in self._scopes:
                runtime.workers(EMBEDDER)[0].run(PassContext(runtime.store, submit, runtime.clock, scope=scope))

    def _bearing(self, gate: Gate) -> list[Entry]:
        with self._runtime.store as store:
            people, allowed = self._people(store)
            held = held_by(store, people, self._name)
            if (allowed := allowed & ~held.said).any():
                gate.search(store, people, allowed)
        passages = {each.row: each.passage for each in gate.passing()}
        with self._runtime.store as store:
            allowed = self._people(store)[1]  # something may have been forgotten meanwhile
            # What was given before keeps its place, or asking twice would bring up the next best each time.
            rows = self._with_rivals(store, allowed, [row for row in passages if allowed[row]][:_MOST_FOR_A_PROMPT])
            entries = [self._entry(store, row, passages.get(row, "")) for row in rows]
        is_held = set(np.flatnonzero(held.given | held.said).tolist()).__contains__
        known = {entry.record.text for entry in entries if is_held(entry.row)}
        entries = _distinct(entry for entry in entries if entry.record.text not in known)
        return sorted(entries, key=lambda entry: entry.record.author == "assistant")

    def _people(self, store: Store) -> tuple[Population, Array]:
        people = Population(store.state, store.index(), scope_numbers(store.state, self._scopes))
        return people, unexpired(store.state, people.mask, self._now)

    def _with_rivals(self, store: Store, allowed: Array, rows: Iterable[int]) -> Iterator[int]:
        """A memory brings those that contradict it or have replaced it."""
        ranked = with_conflicts(store.state, allowed, (Ranked(row, 0, {}) for row in rows))
        return (each.row for each in with_versions(store.state, allowed, ranked, self._now))

    def _entry(self, store: Store, row: int, passage: str = "") -> Entry:
        memory = record(store, row, self._now)

        def casts_doubt(id: str) -> bool:
            """The agent's word alone casts none on a person's, nor does a memory on the one that outdated it."""
            other = record(store, row_of(store.state, id), self._now)
            return other.outdated_by != memory.id and (other.author != "assistant" or memory.author == "assistant")

        later = memory.outdated_by if memory.outdated_by and casts_doubt(memory.outdated_by) else None
        rivals = tuple(filter(casts_doubt, memory.conflicts))
        return Entry(row, replace(memory, outdated_by=later, conflicts=rivals), passage)

    def _draft(self, text: str, author: Literal["user", "assistant"]) -> Draft | None:
        if not self._captures:
            return None
        fields = capture(text, author=author, conversation=self._name, scope=self._scopes[-1], client=self._client)[0]
        return drafted(Arguments(**fields)) if fields else None


def _distinct(entries: Iterable[Entry]) -> list[Entry]:
    """The same words from two conversations are two memories until the merge actor has seen them."""
    first: dict[str, Entry] = {}
    for entry in entries:
        first.setdefault(entry.record.text, entry)
    return list(first.values())
