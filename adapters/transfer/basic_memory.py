"""Basic Memory's notes. `- [category] text #tag` is an observation, and `- relation_type [[Title]]` is a link."""

import re
from collections.abc import Iterator

from ebbtide.adapters.transfer import notes, wiki
from ebbtide.adapters.transfer.source import Entry, Item, Relation, Source, title_of

# `[ ]`, `[x]` and `[-]` mark tasks, and `[title](address)` is a link.
_OBSERVATION = re.compile(r"(?:-\xa0)?\[([^\W\d][^\[\]\n]{1,40})\]\s+(?=\S)")
_RELATION = re.compile(r"\"?([\w -]{0,40}?)\"?:? ?\[\[([^\[\]\n]+)\]\](.*)")
_PERMALINK = re.compile(
    r"\A\s*---\s(?:.*\n){0,100}?permalink:[ \t]*['\"]?[^/\s'\"]"
)  # a web site's begins with a slash
_SECTION = re.compile(r"^## Observations\s+[-*] \[[^\W\d][^\[\]\n]{1,40}\] ", re.MULTILINE)


def claims(source: Source) -> bool:
    has_type = re.search(r"^type:", source.head, re.MULTILINE)
    return bool((has_type and _PERMALINK.match(source.head)) or _SECTION.search(source.head))


def _relation(item: Item) -> re.Match[str] | None:
    """Outside the section for relations, a line with several words before its link is a sentence."""
    found = _RELATION.fullmatch(item.fields["text"])
    in_section = item.fields["context"].casefold().endswith("relations")
    return found if found and (in_section or (found[1].islower() and " " not in found[1])) else None


def read(source: Source) -> Iterator[Entry]:
    page = notes.page(source)
    yield from page.remarks
    items = []
    for item in wiki.with_their_lists(
        page.items, lambda each: bool(_relation(each) or _OBSERVATION.match(each.fields["text"]))
    ):
        text = item.fields["text"]
        if relation := _relation(item):
            target = notes.note_ref(source, relation[2].partition("|")[0].removeprefix("memory://"))
            yield Relation(item.line, wiki.whole_note(source), target, relation[1].strip() or "related")
            if re.search(r"\w", relation[3]):  # a remark on the relation is worth keeping
                items.append(item._replace(fields=item.fields | {"text": f"{relation[1]} {relation[2]}{relation[3]}"}))
        elif observation := _OBSERVATION.match(text):
            own = {"text": text[observation.end() :], "tags": [observation[1]]}
            items.append(item._replace(fields=item.fields | own))
        elif not re.fullmatch(r"Observations|Relations|\W*+(?:\w++\W++){0,3}\w++[*_]*+:[*_]*", text):
            items.append(item)
    subject = "".join(wiki.values(page.properties.get("title"))[:1]) or title_of(source.path.stem)
    properties = {name: value for name, value in page.properties.items() if name != "type"}
    yield from wiki.entries(source, subject, properties, page.labels, items)
