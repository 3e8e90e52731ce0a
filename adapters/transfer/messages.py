"""What the readers of chats share: picking values out of nested JSON, and taking secrets and binary data out."""

import re
from collections.abc import Iterator
from typing import Any

from ebbtide.adapters.agents.binary import LEFT_OUT, without_base64
from ebbtide.adapters.transfer.notes import section
from ebbtide.adapters.transfer.source import Entry, Item, Note, Source
from ebbtide.events import limits
from ebbtide.text.secrets import mask_secrets

_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1a\ufffd]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # a chat program cut the text in the middle of an emoji
_TITLE = re.compile(r"#+ .*|\*\*.*\*\*|.*:")


def value_at(value: object, *path: str) -> Any:
    """`value_at(message, "author", "role")` is None if any step is missing, or is not an object."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_at(value: object, *path: str) -> str:
    found = value_at(value, *path)
    return str(found).strip() if isinstance(found, str | int | float) and not isinstance(found, bool) else ""


def objects_at(value: object, *path: str) -> list[dict[str, Any]]:
    found = value_at(value, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def words_of(content: object, source: Source, between: str = "\n\n") -> str:
    """The words in a string, or in a list of strings and blocks. Other blocks are counted as left out."""
    found = []
    for block in content if isinstance(content, list) else [content]:
        kind = text_at(block, "type") or text_at(block, "content_type")
        if isinstance(block, str):
            found.append(block.strip())
        elif kind.casefold() in ("", "text", "input_text", "output_text", "audio_transcription"):
            found.append(text_at(block, "text"))
        else:
            source.leave_out(kind)
    return between.join(filter(None, found))


def message(source: Source, line: int, text: str, author: str, at: object, **labels: Any) -> Iterator[Item]:
    """A memory of what someone said, unless it is empty. `at` is a time as the file has it."""
    if text.strip():
        fields = {"text": text.strip(), "author": author, "source": source.name} | labels
        fields |= {name: fields[name][: limits.MAX_NAME] for name in ("author", "conversation") if fields.get(name)}
        yield Item(line, fields | ({"at": source.dates.read(at, "the time")} if at else {}), said=True)
    else:
        source.leave_out("empty message")


def paragraphs(source: Source, line: int, text: str, *subject: str, **labels: Any) -> Iterator[Item]:
    """A text that an assistant keeps about someone or something. A list or a title stays with its paragraph."""
    found = [each.strip() for each in re.split(r"\n\s*\n", text) if each.strip()]
    place, held = section(*subject), list[str]()
    for number, paragraph in enumerate(found, 1):
        held.append(paragraph)
        if number == len(found) or not _TITLE.fullmatch(paragraph):
            fields = {"text": "\n".join(held), "context": place, "conversation": place, "source": source.name}
            yield Item(line, fields | labels, said=True)
            held = []


def _without_binary(text: str) -> str:
    if len(_UNPRINTABLE.findall(text)) > max(len(text) / 10, 20):
        return LEFT_OUT
    # A rule of dashes or a drawn-out word is long too, but has few different characters.
    return without_base64(text, lambda run: run.startswith("data:") or (len(run) >= 400 and len(set(run)) > 12))


def cleaned(item: Item) -> Iterator[Entry]:
    """A message without its secrets and binary data, with a note on each."""
    notes: list[str] = []

    def clean(value: Any, name: str = "", depth: int = 0) -> Any:
        if isinstance(value, dict) and depth <= limits.MAX_METADATA_DEPTH:
            return {key: clean(inner, key, depth + 1) for key, inner in value.items()}
        if isinstance(value, list) and depth <= limits.MAX_METADATA_DEPTH:
            return [clean(inner, name, depth + 1) for inner in value]
        if not isinstance(value, str):
            return value
        whole = _HALF_CHARACTER.sub("\ufffd", value)
        if (text := _without_binary(whole)) != whole:
            notes.append("left out binary data")
        lead = f"{name}: " if name else ""  # a field's name may be all that shows its value to be a secret
        text, kinds = mask_secrets(lead + text)
        notes.extend(f"masked a secret ({kind})" for kind in kinds)
        return text.removeprefix(lead)

    changed = {name: clean(item.fields[name]) for name in ("text", "context", "metadata") if item.fields.get(name)}
    yield from (Note(item.line, note) for note in dict.fromkeys(notes))
    if changed["text"].replace(LEFT_OUT, "").strip():
        as_given = (item.fields,) if changed["text"] != item.fields["text"] else ()
        yield item._replace(fields=item.fields | changed, former=item.former or as_given)
