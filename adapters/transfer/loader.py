"""Checks what the readers yield, and hands it to the writer in batches."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pykka
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from ebbtide.adapters.files.folder import OpenStore
from ebbtide.adapters.files.markdown import pieces
from ebbtide.adapters.transfer.formats import READERS
from ebbtide.adapters.transfer.held import Held
from ebbtide.adapters.transfer.report import ImportReport
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Ref, Relation, nameable
from ebbtide.commands.drafts import Arguments, Draft, drafted
from ebbtide.commands.editing import Relate
from ebbtide.commands.restoring import Finding, Relink
from ebbtide.commands.saving import Save
from ebbtide.commands.transaction import Command
from ebbtide.events import limits
from ebbtide.events.base import Status
from ebbtide.events.errors import InvalidInputError, RefusedError, StoreError

_IDENTITY = ("text", "author", "conversation", "at")
_RELEASED_LIMIT = 100_000  # release 1.0 cut a longer text into parts
_BATCH = 500
_BATCH_CHARACTERS = 4_000_000


class Target(OpenStore, Protocol):
    """An open `Memory`."""

    @property
    def writer(self) -> pykka.ActorRef[Any]: ...


class Options(NamedTuple):
    scope: str | None
    tags: Sequence[str]
    format: str | None
    day_first: bool | None


class _Waiting(NamedTuple):
    file: str
    item: Item
    draft: Draft


def _parts(fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    text = fields["text"]
    if len(text) <= limits.MAX_TEXT:
        yield fields
        return
    parts = [part for part, _, _ in pieces(text, limits.MAX_TEXT)]
    whole = (text, *(fields.get(name) for name in ("author", "conversation", "at")))
    key = fields.get("key") or xxh3_128_hexdigest(ascii(whole).encode())
    for number, part in enumerate(parts, 1):
        own = {"text": part, "metadata": fields.get("metadata", {}) | {"part": number, "parts": len(parts)}}
        # A part that equals an earlier one would be dropped as a repeat, but for a key.
        if number > 1 and (fields.get("key") or parts.index(part) < number - 1):
            own["key"] = f"{key}#{number}"
        yield fields | own


class Loader:
    """Without a store, it only checks and counts."""

    def __init__(self, memory: Target | None, options: Options) -> None:
        self.report = ImportReport(dry_run=memory is None)
        self.options = options
        self._writer = None if memory is None else memory.writer
        self._held = Held(memory)
        self._batch: list[_Waiting] = []
        self._characters = 0
        self._saved: dict[Ref, tuple[str, str]] = {}  # the id and the scope
        self._keys: dict[tuple[str, str], tuple[int, str]] = {}  # the hash of the text, and where it stood
        self._own_scopes: set[str] = set()
        self._mixed = False
        self._relations: list[tuple[str, Relation]] = []

    def begin(self, file: str, format: str | None, entries: Iterable[Entry]) -> Iterable[Entry]:
        """Enter a file in the report, and give its entries as they are to be taken."""
        if format is None:
            return entries
        self.report.files[file] = format
        return self._held.continuing(entries, self.options.scope) if READERS[format].named_after_file else entries

    def take(self, file: str, entry: Entry) -> None:
        try:
            if isinstance(entry, Item):
                self._add(file, entry)
            elif isinstance(entry, Relation):
                self._relations.append((file, entry._replace(type=limits.name(entry.type, "the link's type").strip())))
            else:
                remark = self.report.fail if isinstance(entry, Bad) else self.report.note
                remark(file, entry.line, entry.message)
        except InvalidInputError as error:
            self.report.fail(file, entry.line, str(error))
        if len(self._batch) >= _BATCH or self._characters >= _BATCH_CHARACTERS:
            self._flush()

    def checked(self, file: str, item: Item) -> list[tuple[dict[str, Any], Draft]]:
        """The memories that an item gives. It is one, unless the text is past the limit."""
        scope, tags = self.options.scope, [*item.fields.get("tags", ()), *self.options.tags]
        # With `restore`, even an empty one, saving again is not a use and revives nothing.
        fields: dict[str, Any] = {"restore": {}, **item.fields, "tags": tags}
        if scope is not None:
            self._own_scopes.add(fields.get("scope", "default"))
            fields["scope"] = scope
            if len(self._own_scopes) > 1 and not self._mixed:
                self._mixed = True
                self.report.note(file, item.line, f"the rows name several scopes, and all go into {scope!r}")
        parts = [(part, drafted(Arguments(**part))) for part in _parts(fields)]
        for _, draft in parts:
            if draft.content.key and draft.restore and draft.restore.status == Status.CURRENT:
                mine = hash(draft.content.text), f"{file}:{item.line}"
                text, place = self._keys.setdefault((draft.scope, draft.content.key), mine)
                if text != mine[0]:  # they would replace each other at every import
                    raise InvalidInputError(f"the key {draft.content.key!r:.100} is taken by another text, at {place}")
        return parts

    def _add(self, file: str, item: Item) -> None:
        if len(item.fields["text"]) > _RELEASED_LIMIT:
            whole = item.former or (item.fields,)
            parts = (each | {"text": part} for each in whole for part, _, _ in pieces(each["text"], _RELEASED_LIMIT))
            item = item._replace(former=tuple(parts))
        for fields, draft in self.checked(file, item):
            id, former = self._held.synced(draft.scope, fields), self._held.former(draft.scope, item)
            if former and all(item.former[0].get(name) == fields.get(name) for name in _IDENTITY):
                # The writer will find it, and add new tags. It keeps the context that it was given then.
                draft, former = replace(draft, content=replace(draft.content, context=None)), None
            if id := id or former:
                self._count(item, id, draft.scope, repeat=True)
            else:
                self._batch.append(_Waiting(file, item, draft))
                self._characters += len(draft.content.text)

    def found(self, ref: Ref, id: str, scope: str) -> None:
        """A link that names `ref` leads to the first memory that was found for it."""
        self._saved.setdefault(ref, (id, scope))

    def _count(self, item: Item, id: str, scope: str, *, repeat: bool) -> None:
        self.report.repeats += repeat
        self.report.imported += not repeat
        for ref in filter(None, (item.ref, *item.aliases)):
            self.found(ref, id, scope)

    def _ask(self, command: Command[Any]) -> Any:
        assert self._writer is not None
        try:
            return self._writer.ask(command)
        except pykka.ActorDeadError:
            raise StoreError("the store was closed during the import; import again to finish") from None

    def _save(self, batch: list[_Waiting]) -> None:
        results = [("", False)] * len(batch)
        try:
            if self._writer:
                results = [(saved.id, saved.repeat) for saved in self._ask(Save([each.draft for each in batch]))]
        except (InvalidInputError, RefusedError) as error:
            if len(batch) == 1:
                self.report.fail(batch[0].file, batch[0].item.line, str(error))
            else:
                self._save(batch[: len(batch) // 2])
                self._save(batch[len(batch) // 2 :])
            return
        for waiting, (id, repeat) in zip(batch, results, strict=True):
            self._count(waiting.item, id, waiting.draft.scope, repeat=repeat)

    def _flush(self) -> None:
        batch, self._batch, self._characters = self._batch, [], 0
        if batch:
            self._save(batch)

    def _links(self) -> Iterator[Relate | Finding]:
        unwritten: list[str] = []  # the file of each
        for file, each in self._relations:
            source, target = self._saved.get(each.source), self._saved.get(each.target)
            if each.may_dangle and (not source or not target or (source == target and source[0])):
                unwritten += [file] * (not target)
                continue
            if source is None or target is None:
                why = f"there is no memory for {(each.target if source else each.source)[1]!r:.100}"
            elif each.source == each.target:
                why = "both its ends are one memory"
            elif source[1] != target[1]:
                why = "its ends are in different scopes"
            else:
                ends = source[0], target[0]
                yield Finding(*ends, each.strength) if each.is_finding else Relate(*ends, each.type, each.strength)
                continue
            link = f"{each.source[1]!r:.100} {each.type:.100} {each.target[1]!r:.100}"
            self.report.note(file, each.line, f"dangling relation, not linked: {link}; {why}")
        if unwritten:
            what = "links to notes that are not in the import, from this file or later ones"
            self.report.note(unwritten[0], 0, f"not linked: {what} ({len(unwritten):,})")

    def finish(self) -> None:
        self._flush()
        links = list(self._links())
        for start in range(0, len(links), _BATCH):
            batch = links[start : start + _BATCH]
            self.report.links += self._ask(Relink(batch)) if self._writer else len(batch)

    def fail_if_empty(self, paths: list[Path]) -> None:
        """An import that saved nothing of what it was given is no success. An empty file or list gives it nothing."""
        report = self.report
        if report.ok and not report.imported + report.repeats + report.updated + report.forgotten:
            if report.notes or not report.files:
                why = "the notes say what was left out" if report.notes else "there are no files in it"
                report.fail(nameable(paths[0]), 0, f"nothing was imported: {why}")
            else:
                report.note(nameable(paths[0]), 0, "it is empty, so there was nothing to import")
