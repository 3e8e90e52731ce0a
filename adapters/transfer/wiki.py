"""What Obsidian, Logseq and Basic Memory share: notes with a subject, properties, `#tags` and `[[links]]`."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any

from ebbtide.adapters.transfer.fields import NAMES, plain_name
from ebbtide.adapters.transfer.notes import note_ref, section
from ebbtide.adapters.transfer.source import Entry, Item, Ref, Relation, Source
from ebbtide.events import limits
from ebbtide.text.unicode import normalized

_CODE = re.compile(r"^[ \t]*(```|~~~).*(?:\n(?![ \t]*\1).*)*+(?:\n.*)?|`[^`\n]+`", re.MULTILINE)
LINK = re.compile(r"(!?)\[\[(?=\S)([^\[\]\n|#]{0,200}?)(#[^\[\]\n|]{0,200}?)?(?:\\?\|([^\[\]\n]{0,200}))?\]\]")
# A tag may have accents, vowel signs and emoji. A number such as #12 is no tag, and nor is a colour.
_IN_TAG = r"[^\s!-,.:-@\[-^`{-~\xa1-\xbf\u2010-\u205e\u3000-\u3020\uff01-\uff1f،؟।]"
_TAG = re.compile(
    r"(?<!\S)#(?:\[\[([^\[\]\n]{1,100})\]\]"
    rf"|(?![\d/-]++(?!{_IN_TAG})|(?=[a-fA-F]{{0,5}}\d)[\da-fA-F]{{6}}\b)({_IN_TAG}{{1,100}}))"
)
_ATTACHMENT = re.compile(
    r"\.(?:base|canvas|png|jpe?g|gif|svg|webp|avif|heic|pdf|mp[34]|m4a|wav|mov|webm|excalidraw)$", re.I
)
_AS_TAGS = (*NAMES["tags"], "categories", "category")
_HOUSEKEEPING = {*_AS_TAGS, "title", "permalink", "id", "uid", "cssclass", "cssclasses", "cover", "banner", "icon"}
_HOUSEKEEPING |= {"created", "updated", "modified", "createdat", "updatedat", "datecreated", "datemodified", "date"}
_HOUSEKEEPING |= {"publish", "public", "importance", "pinned", "scope", "filters", "collapsed", "heading"}
_LONGEST_LIST = 1000
_MOST_TAGS = 80


def outside_code(text: str, change: Callable[[str], str]) -> str:
    parts, done = [], 0
    for code in _CODE.finditer(text):
        parts += [change(text[done : code.start()]), code[0]]
        done = code.end()
    return "".join(parts) + change(text[done:])


def has_links(text: str) -> bool:
    return bool(LINK.search(_CODE.sub("", text)))


def plain(text: str) -> tuple[str, list[str], list[str]]:
    """The text as it is shown, its tags, and the notes that it links to. Tags that end a line leave the text."""
    tags: list[str] = []
    targets: list[str] = []

    def shown(link: re.Match[str]) -> str:
        embedded, target, heading, label = link.groups("")
        if target.strip() and not _ATTACHMENT.search(target):
            targets.append(target.strip())
        return (
            "" if embedded else label or " > ".join(filter(None, (target, heading.lstrip("#") * ("^" not in heading))))
        )

    def tagged(line: str) -> str:
        found, end = list(_TAG.finditer(line)), len(line)
        tags.extend((tag[1] or tag[2]).strip() for tag in found)
        while found and not line[found[-1].end() : end].strip():
            end = found.pop().start()
        return line[:end]

    text = outside_code(text, lambda prose: LINK.sub(shown, "\n".join(map(tagged, prose.split("\n")))))
    if not text.startswith(("```", "~~~")):
        text = "\n".join(line.rstrip() for line in text.split("\n"))
    return text.strip(), list(filter(None, tags)), targets


def values(value: object) -> list[str]:
    """Those of a property. Unquoted, `[[a link]]` is a list inside a list to YAML."""
    if isinstance(value, list):
        if len(value) == 1 and isinstance(value[0], list) and len(value[0]) == 1 and isinstance(value[0][0], str):
            return [f"[[{value[0][0]}]]"]
        return [each for inner in value for each in values(inner)]
    if isinstance(value, dict):
        return [f"{name}: {each}" for name, inner in value.items() for each in values(inner)]
    return [value.strip()] if isinstance(value, str) and value.strip() else []


def _tags_in(written: str) -> list[str]:
    parts = (normalized("NFC", part).strip("# \t") for part in re.split(r",|\s#", LINK.sub(r"\2,", written)))
    return _first_tags([part for part in parts if part.strip() and len(part) <= limits.MAX_NAME])


def _first_tags(*lists: list[str]) -> list[str]:
    """Room is left for the tags that the import adds."""
    return list(dict.fromkeys(chain(*lists)))[:_MOST_TAGS]


def with_their_lists(items: Iterable[Item], stays_apart: Callable[[Item], bool] = lambda _: False) -> list[Item]:
    """A line that ends in a colon, such as `**Needs**:`, says nothing without the list or block below it."""
    joined: list[Item] = []
    is_open, last_line = False, 0
    for item in items:
        text, label = item.fields["text"], joined[-1] if is_open else None
        is_label = text.rstrip("*_").endswith((":", "：")) and not text.startswith(("```", "~~~"))
        if label and label.fields["context"] == item.fields["context"] and not stays_apart(item):
            is_bare = label.fields["text"].rstrip("*_").endswith((":", "："))
            is_next = item.line == last_line + 1
            if is_bare or (is_next and len(label.fields["text"] + text) <= _LONGEST_LIST):
                bullet = "" if re.match(r"```|~~~|\||\d+[.)] |>", text) or is_label else "- "
                end = item.line + text.count("\n")
                cited = f"{label.fields['source'].rpartition(':')[0]}:{label.line}-{end}"
                fields = label.fields | {"text": f"{label.fields['text']}\n{bullet}{text}", "source": cited}
                joined[-1], last_line = label._replace(fields=fields, former=label.former + item.former), end
                continue
        joined.append(item)
        is_open, last_line = is_label and not stays_apart(item), item.line + text.count("\n")
    return joined


def whole_note(source: Source) -> Ref:
    return source.path, source.name


def entries(
    source: Source, subject: str, properties: dict[str, Any], labels: dict[str, Any], items: Iterable[Item]
) -> Iterator[Entry]:
    """A note's memories and links. Its first memory stands for it as the end of a link.

    The `context` of each item is its headings.
    """
    own, named = whole_note(source), {plain_name(name): values(value) for name, value in properties.items()}
    paths = source.name.split("/")  # a link may give as much of the path as it likes
    names = [subject, *("/".join(paths[start:]) for start in range(len(paths)))]
    names += [each for name in ("aliases", "alias", "title", "permalink") for each in named.get(name, ())]
    aliases = (own, *(note_ref(source, plain(name)[0]) for name in names))
    shared = [*labels.get("tags", ()), *(tag for name in _AS_TAGS for tag in named.get(name, ()))]
    links: list[Relation] = []
    if "author" in labels:  # that is who wrote the book that the note is about, and not who is speaking
        labels = labels | {"author": None, "metadata": labels["metadata"] | {"author": labels["author"]}}

    def link(line: int, start: Ref, targets: list[str], kind: str = "related") -> None:
        ends = dict.fromkeys(note_ref(source, target) for target in targets)
        links.extend(Relation(line, start, end, kind, may_dangle=True) for end in ends)

    kept: list[tuple[Item, str, list[str]]] = []
    for item in items:
        text, tags, targets = plain(item.fields["text"])
        ref = item.ref or (source.path, f"line {item.line}")
        if re.search(r"[^\s>*_-]", text):
            kept.append((item._replace(ref=ref), text, tags))
        else:
            shared += tags
            source.leave_out("embedded file or view", not tags)
            ref = own
        link(item.line, ref, targets)
    facts = []
    for name, value in properties.items():
        text, _, targets = plain(", ".join(values(value)))
        link(1, own, targets, name.strip() or "related")
        if text and plain_name(name) not in _HOUSEKEEPING:
            facts.append(f"{name}: {text}")
    if facts or (not kept and (links or properties or shared)):
        text = "\n".join(facts if kept else [subject, *facts])
        kept.insert(0, (Item(1, {"context": "", "source": f"{source.name}:1"}, own), text, []))
    source.leave_out("empty note", not kept)
    shared, tags_in = _first_tags(*map(_tags_in, shared)), cache(_tags_in)  # each item has the note's tags again
    for item, text, tags in kept:
        place = section(subject, *(plain(heading)[0] for heading in item.fields["context"].split(" > ")))
        tags = _first_tags(shared, *map(tags_in, (*item.fields.get("tags", ()), *tags)))
        fields = labels | {
            "text": text,
            "context": place,
            "conversation": place,
            "tags": tags,
            "source": item.fields["source"],
        }
        yield item._replace(fields=fields, aliases=item.aliases + aliases)
        aliases = ()
    yield from links
