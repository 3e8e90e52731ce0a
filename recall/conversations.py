"""What a coding agent's conversation holds already, and which memories make its brief."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from ebbtide.events.codec import kind_of
from ebbtide.events.content import Content
from ebbtide.events.units import ONE
from ebbtide.events.vocabulary import Given
from ebbtide.projections.kinds.base import kind_code
from ebbtide.projections.kinds.conversations import conversation_number
from ebbtide.projections.search.keys import Field, key
from ebbtide.projections.state import ARCHIVED, LONG_TERM
from ebbtide.projections.table import Array
from ebbtide.recall.filters import holding
from ebbtide.recall.ordering import by_worth
from ebbtide.recall.population import Population
from ebbtide.store.store import Store
from ebbtide.text.requests import only_acknowledges, sets_a_rule, share_asking
from ebbtide.text.small_talk import is_small_talk
from ebbtide.text.tense import announces_a_change

CAPTURED = "captured"  # the key, in metadata, that marks a turn of a conversation with a coding agent
_MOST_EVENTS = 5000  # looked back through, for a conversation whose start is long ago or was never logged
_MOST_CONSIDERED = 300
_LONGEST_REMARK = 400
_FEW_WORDS = 4


class Held(NamedTuple):
    """Masks of what a conversation was given and has said itself, since it began or was last compacted."""

    given: Array
    said: Array
    awaits_brief: bool  # it was compacted by a client that takes no brief at that moment


def held_by(store: Store, people: Population, conversation: str) -> Held:
    state, number = store.state, conversation_number(store.state, conversation)
    given = np.zeros(state.memories.size, bool)
    since, briefed = 0, False
    for place in np.flatnonzero(state.times["kind"] == kind_code(kind_of(Given)))[: -_MOST_EVENTS - 1 : -1].tolist():
        event = store.event_at(place + 1).body
        if isinstance(event, Given) and event.conversation == number:
            given[[state.survivor(row) for row in event.memories]] = True
            briefed |= event.brief
            if event.afresh:
                since = place + 1
                break
    said = holding(state, people.index, people.scopes, [key(Field.CONVERSATION, conversation)])
    return Held(given, said & (state.memories["born"] > since), bool(since) and not briefed)


def reply_to(store: Store, row: int) -> int | None:
    """The agent's reply to a captured prompt."""
    documents = store.index().documents
    reply = int(documents.after[row]) - 1
    return reply if reply >= 0 and documents.author[reply] == key(Field.AUTHOR, "assistant") else None


def states_something(content: Content | None) -> bool:
    """False for a captured turn that can hold no fact: a request, a remark in passing, or a reply of a few words."""
    if not content or not content.metadata.get(CAPTURED):
        return content is not None
    if content.author == "assistant":
        return len(content.text.split()) > _FEW_WORDS and not only_acknowledges(content.text)
    return share_asking(content.text) < 1 or announces_a_change(content.text)


def worth_a_brief(store: Store, people: Population, allowed: Array, now: int) -> Iterator[int]:
    """Pinned memories, and then by turns: what was saved on purpose in each scope, and what the user has stated.

    Requests and remarks in passing are left out, and so is what the agent said, unless it has become long-term.
    """
    state, m, documents = store.state, store.state.memories, people.index.documents
    lasting = allowed & ((m["tier"] != ARCHIVED) | (m["importance"] > ONE // 2))
    is_turn = documents["conversation"][: len(allowed)] > 0
    by_agent = is_turn & (documents["author"][: len(allowed)] == key(Field.AUTHOR, "assistant"))

    def best(mask: Array) -> list[int]:
        rows: list[int] = by_worth(state, np.flatnonzero(mask), now, _MOST_CONSIDERED).tolist()
        return rows

    def saved(scope: int) -> Iterator[int]:
        rows = best(lasting & ~is_turn & (m["scope"] == scope))
        return (row for row in rows if (content := store.content(row)) and not is_small_talk(content.text))

    turns = best(lasting & is_turn & ~by_agent)
    short = {
        row: content.text
        for row, content in zip(turns, store.contents(turns), strict=True)
        if content and len(content.text) <= _LONGEST_REMARK and not share_asking(content.text)
    }
    stated = sorted(short, key=lambda row: not sets_a_rule(short[row]))
    by_turns = chain.from_iterable(zip_longest(*map(saved, people.scopes), stated))
    pinned, proven = best(allowed & (m["pinned"] > 0)), best(allowed & by_agent & (m["tier"] == LONG_TERM))
    return (row for row in chain(pinned, by_turns, proven) if row is not None)
