"""Names, identifiers, paths and URLs in a text, found by their shape."""

import re
from itertools import compress, count

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.words import STOP_WORDS

MAX_ENTITIES = 20

_CAPITAL = "A-ZÀ-ÖØ-ÞΑ-ΩА-Я"
_NAME = lazy_pattern(rf"[{_CAPITAL}](?<![\w/\\@.-].)\w+(?:\+\+|#)?(?: [{_CAPITAL}]\w+){{0,4}}")
# Both start with one character class, which is what lets the engine skip ahead.
_HINT = lazy_pattern(r"[/_@\\#+.A-Z-](?:(?<=[/_@\\#+])|(?<=\.)[^\W\d]|(?<=-)\d|(?<=[a-z][A-Z]))")
_TECHNICAL = lazy_pattern(
    r"""\w+://\S+                       # a URL
      | [\w.+-]+@[\w-]+\.[\w.-]+        # an address
      | (?:~|\.\.?)?/[\w.@/-]+ | [\w.-]+/[\w.@/-]*[./][\w./-]+ | [A-Za-z]:\\\S+   # a path
      | [\w-]{2,}(?:\.[^\W\d][\w-]*)+   # a file or a host
      | [A-Z]{2,}-\d+ | \w+_\w+ | [a-z]+[A-Z]\w+ | [A-Z](?:\+\+|\#)""",
    re.VERBOSE,
)
_SPACES = lazy_pattern(r"(\s+)")
_VERB = lazy_pattern(r"['’]s\b|:| (?:and|can|will|[a-z]*s|[a-z]+ed|had|met|said|left|made|took|wrote)\b")
_NOT_NAMES = STOP_WORDS | {"yes", "yeah", "hey", "hi", "oh", "wow", "ok", "thanks", "let", "note", "also"}
_NOT_NAMES |= {"ask", "call", "tell", "see", "use", "meet", "email", "remind", "send", "check", "dear", "hello"}
_OPENERS = frozenset(word.capitalize() for word in _NOT_NAMES if word.isalpha())  # the commonest matches by far


def entities_in(text: str) -> tuple[str, ...]:
    found = []
    if _HINT.search(text):
        chunks = _SPACES.split(text)
        for place in compress(count(0, 2), map(_HINT.search, chunks[::2])):
            chunk = chunks[place]
            core = chunk.strip("\n\t.,;:!?()[]<>\"'`*") if not chunk.startswith(("./", "../")) else chunk.rstrip(".,")
            is_plain = core.isdigit() or (core.isalpha() and core[1:].islower())
            if 2 < len(core) <= 200 and not is_plain and _TECHNICAL.fullmatch(core):
                found.append(core)
                chunks[place] = chunk.replace(core, "x")
        text = "".join(chunks)
    for match in _NAME.finditer(text):
        if (name := match[0]) in _OPENERS:
            continue
        first, _, rest = name.partition(" ")
        if first.lower() in _NOT_NAMES:
            name = rest
        elif not rest and first[1:].islower():
            # Any word has a capital at the start of a sentence; take it if it reads like the subject.
            before = text[max(match.start() - 3, 0) : match.start()].rstrip(' "*')
            if before[-1:] in ".!?:\n-#" and not _VERB.match(text, match.end()):
                continue
        if 1 < len(name) <= 200:
            found.append(name)
    return tuple(dict.fromkeys(found))[:MAX_ENTITIES] if found else ()
