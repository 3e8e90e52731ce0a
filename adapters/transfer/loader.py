"""Checks what the readers yield, and hands it to the writer in batches."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pykka
from xxhash import xxh3_128_hexdigest

from ebbtide.adapters.files.markdown import pieces
from ebbtide.adapters.transfer.report import ImportReport
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Ref, Relation
from ebbtide.commands.drafts import Arguments, Draft, drafted
from ebbtide.commands.editing import Relate
from ebbtide.commands.restoring import Finding, Relink
from ebbtide.commands.saving import Save
from ebbtide.commands.transaction import Command
from ebbtide.events import limits
from ebbtide.events.base import Status
from ebbtide.events.errors import InvalidInputError, RefusedError, StoreError

_BATCH = 500
_BATCH_CHARACTERS = 4_000_000


class _Waiting(NamedTuple):
    file: str
    line: int
    ref: Ref | None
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
    """Without a writer, it only checks and counts."""

    def __init__(
        self, writer: pykka.ActorRef[Any] | None, report: ImportReport, scope: str | None, tags: Sequence[str]
    ) -> None:
        self._writer, self._report, self._scope, self._tags = writer, report, scope, tags
        self._batch: list[_Waiting] = []
        self._characters = 0
        self._saved: dict[Ref, tuple[str, str]] = {}  # the id and the scope
        self._keys: dict[tuple[str, str], tuple[int, str]] = {}  # the hash of the text, and where it stood
        self._own_scopes: set[str] = set()
        self._mixed = False
        self._relations: list[tuple[str, Relation]] = []

    def take(self, file: str, entry: Entry) -> None:
        try:
            if isinstance(entry, Item):
                self._add(file, entry)
            elif isinstance(entry, Relation):
                self._relations.append((file, entry._replace(type=limits.name(entry.type, "the link's type").strip())))
            else:
                remark = self._report.fail if isinstance(entry, Bad) else self._report.note
                remark(file, entry.line, entry.message)
        except InvalidInputError as error:
            self._report.fail(file, entry.line, str(error))
        if len(self._batch) >= _BATCH or self._characters >= _BATCH_CHARACTERS:
            self._flush()

    def _add(self, file: str, item: Item) -> None:
        # With `restore`, even an empty one, saving again is not a use and revives nothing.
        fields: dict[str, Any] = {"restore": {}, **item.fields, "tags": [*item.fields.get("tags", ()), *self._tags]}
        if self._scope is not None:
            self._own_scopes.add(fields.get("scope", "default"))
            fields["scope"] = self._scope
            if len(self._own_scopes) > 1 and not self._mixed:
                self._mixed = True
                self._report.note(file, item.line, f"the rows name several scopes, and all go into {self._scope!r}")
        for draft in [drafted(Arguments(**part)) for part in _parts(fields)]:
            if draft.content.key and draft.restore and draft.restore.status == Status.CURRENT:
                mine = hash(draft.content.text), f"{file}:{item.line}"
                text, place = self._keys.setdefault((draft.scope, draft.content.key), mine)
                if text != mine[0]:  # they would replace each other at every import
                    raise InvalidInputError(f"the key {draft.content.key!r:.100} is taken by another text, at {place}")
            self._batch.append(_Waiting(file, item.line, item.ref, draft))
            self._characters += len(draft.content.text)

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
                self._report.fail(batch[0].file, batch[0].line, str(error))
            else:
                self._save(batch[: len(batch) // 2])
                self._save(batch[len(batch) // 2 :])
            return
        for waiting, (id, repeat) in zip(batch, results, strict=True):
            self._report.repeats += repeat
            self._report.imported += not repeat
            if waiting.ref:
                self._saved.setdefault(waiting.ref, (id, waiting.draft.scope))

    def _flush(self) -> None:
        batch, self._batch, self._characters = self._batch, [], 0
        if batch:
            self._save(batch)

    def _links(self) -> Iterator[Relate | Finding]:
        for file, each in self._relations:
            source, target = self._saved.get(each.source), self._saved.get(each.target)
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
            self._report.note(file, each.line, f"dangling relation, not linked: {link}; {why}")

    def finish(self) -> None:
        self._flush()
        links = list(self._links())
        for start in range(0, len(links), _BATCH):
            batch = links[start : start + _BATCH]
            self._report.links += self._ask(Relink(batch)) if self._writer else len(batch)
