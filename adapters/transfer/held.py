"""Recognises what a store holds already, where the writer would not take it for a repeat.

That is a chat that was exported again under another name, a note as an earlier release read it, and text that a sync
has saved. A scope is listed once, when the first such question is asked about it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ebbtide.adapters.files.folder import SYNCED, OpenStore
from ebbtide.adapters.transfer.source import Entry, Item

_COMPARED_MESSAGES = 2000


class Stored(NamedTuple):
    id: str
    conversation: str | None
    at: datetime | None
    file: str
    is_synced: bool


def cited_file(source: str | None) -> str:
    """A memory's source without its line numbers."""
    return re.sub(r":\d+(?:-\d+)?$", "", source or "")


def _name(source: str | None) -> str:
    return cited_file(source).rpartition("/")[2]


def with_zone(at: datetime | None) -> datetime | None:
    return at if at is None or at.tzinfo else at.astimezone()


class Held:
    def __init__(self, memory: OpenStore | None) -> None:
        self._memory = memory
        self._has_synced = memory is not None and Path(memory.path, SYNCED).exists()
        self._scopes: dict[str, dict[int, list[Stored]]] = {}  # by the hash of the text and its author
        self._lengths: Counter[tuple[str, str | None]] = Counter()  # of all that was said in each conversation

    def _enter(self, scope: str, text: str, author: str | None, stored: Stored) -> None:
        self._scopes[scope][hash((text, author))].append(stored)
        self._lengths[scope, stored.conversation] += len(text) * (author != "system")

    def _same_words(self, scope: str, fields: Mapping[str, Any]) -> list[Stored]:
        """With the same text and author, and the same time if the fields give one."""
        if scope not in self._scopes:
            self._scopes[scope] = defaultdict(list)
            for each in self._memory.list(scope, status=None, order="oldest") if self._memory else ():
                stored = Stored(each.id, each.conversation, each.at, _name(each.source), SYNCED in each.metadata)
                self._enter(scope, each.text, each.author, stored)
        at, found = (
            with_zone(fields.get("at")),
            self._scopes[scope].get(hash((fields["text"], fields.get("author"))), ()),
        )
        return [each for each in found if at in (None, each.at)]

    def synced(self, scope: str, fields: Mapping[str, Any]) -> str | None:
        """The id of the memory that a sync has made of these fields."""
        same = (each for each in self._same_words(scope, fields) if each.is_synced) if self._has_synced else ()
        talk, file = fields.get("conversation") or None, _name(fields.get("source"))
        return next((each.id for each in same if each.conversation == talk or each.file == file != ""), None)

    def former(self, scope: str, item: Item) -> str | None:
        """The id of the first of the item's former memories, if the store has them all."""
        ids = []
        for fields in item.former:
            talk, file = fields.get("conversation") or None, _name(fields.get("source"))
            # Two notes can have the same line, and be about different things.
            anywhere = not file or talk == (item.fields.get("conversation") or None)
            same = (each for each in self._same_words(scope, fields) if each.conversation == talk)
            ids.append(next((each.id for each in same if anywhere or each.file == file), None))
        return ids[0] if ids and all(ids) else None

    def continuing(self, entries: Iterable[Entry], scope: str | None) -> Iterator[Entry]:
        """For a chat that is named after its file. If it is mostly one that the store has, it takes that one's name."""
        rest = iter(entries)
        head = list(islice(rest, _COMPARED_MESSAGES))
        messages = [entry.fields for entry in head if isinstance(entry, Item)]
        own = messages[0].get("conversation") if messages else None
        home = scope or (messages[0].get("scope", "default") if messages else "default")
        shared: Counter[str | None] = Counter()
        said = {
            (each["text"], each.get("author"), each.get("at")): each
            for each in messages
            if each.get("author") != "system"
        }
        for fields in said.values():
            for talk in {each.conversation for each in self._same_words(home, fields)} - {None}:
                shared[talk] += len(fields["text"])
        length = sum(len(text) for text, _, _ in said)
        alike = [talk for talk, count in shared.most_common() if 2 * count > min(length, self._lengths[home, talk])]
        name = own if own in alike or not alike else alike[0]
        for entry in chain(head, rest):
            if isinstance(entry, Item) and entry.fields.get("conversation") == own and home in self._scopes:
                fields, renamed = entry.fields, {"conversation": name}
                if all(each.conversation != name for each in self._same_words(home, fields)):
                    stored = Stored("", name, with_zone(fields.get("at")), "", False)
                    self._enter(home, fields["text"], fields.get("author"), stored)
                former = tuple(each | renamed if "conversation" in each else each for each in entry.former)
                entry = entry._replace(fields=fields | renamed, former=former)
            yield entry
