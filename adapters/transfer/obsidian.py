"""The notes of an Obsidian vault. A file's name is its subject. Templates, and views of other notes, are left out."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ebbtide.adapters.files.textfiles import read_text
from ebbtide.adapters.transfer import notes, wiki
from ebbtide.adapters.transfer.messages import text_at
from ebbtide.adapters.transfer.source import Entry, Item, Note, Source, title_of

# Each file of settings below `.obsidian`, with its key that names a folder of templates, or one template.
_TEMPLATES = {
    "templates.json": "folder",
    "plugins/templater-obsidian/data.json": "templates_folder",
    "daily-notes.json": "template",
}
_PLACEHOLDER = re.compile(r"\{\{\s*(?:date|time|title)\b[^{}\n]{0,40}\}\}|<%[*_-]?\s*tp\.")
_VIEW = re.compile(r"(?:```|~~~)\s*(?:dataview|dataviewjs|base|query|tasks|button|meta-bind\S*)\s*\n")
_BLOCK_ID = re.compile(r"(?:^| )\^[\w-]+$", re.MULTILINE)
_SHORTEST_HEADING_BYTES = 20


def _vault(path: Path) -> Path | None:
    return next((folder for folder in path.absolute().parents if os.path.isdir(folder / ".obsidian")), None)  # noqa: PTH112


def claims(source: Source) -> bool:
    return bool(_vault(source.path)) or wiki.has_links(source.head) or _is_template(source)


def skips(path: Path) -> str | None:
    if path.name.endswith(".excalidraw.md"):
        return "a drawing"
    if not (vault := _vault(path)):
        return None
    named = set()
    for file, key in _TEMPLATES.items():
        with suppress(ValueError, RecursionError):  # which a missing file is too
            named.add(text_at(json.loads(read_text(vault / ".obsidian" / file)), key).strip("/").removesuffix(".md"))
    place = path.absolute().relative_to(vault).as_posix().removesuffix(".md")
    return "Obsidian's templates" if place in named or place.casefold() == "templates" else None


def _is_template(source: Source) -> bool:
    """For a vault that comes without its settings."""
    in_folder = any("template" in folder.casefold() for folder in source.name.split("/")[:-1])
    return in_folder and (bool(_PLACEHOLDER.search(source.head)) or source.path.stem.endswith(" Template"))


def _is_text(source: Source, item: Item) -> bool:
    text, headings = item.fields["text"], item.fields["context"]
    is_bare_heading = text == headings.rpartition(" > ")[2] and len(text.encode()) < _SHORTEST_HEADING_BYTES
    source.leave_out("embedded file or view", bool(is_view := _VIEW.match(text)))
    source.leave_out("heading with nothing below it", is_bare_heading)
    return not is_view and not is_bare_heading


def read(source: Source) -> Iterator[Entry]:
    if _is_template(source):
        yield Note(0, "skipped: a template")
        return
    page = notes.page(source)
    yield from page.remarks
    items = [
        item._replace(fields=item.fields | {"text": wiki.outside_code(item.fields["text"], _without_block_ids)})
        for item in page.items
        if _is_text(source, item)
    ]
    yield from wiki.entries(
        source, title_of(source.path.stem), page.properties, page.labels, wiki.with_their_lists(items)
    )


def _without_block_ids(text: str) -> str:
    return _BLOCK_ID.sub("", text)
