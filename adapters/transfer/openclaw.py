"""OpenClaw's conversation notes: a `# Session:` heading, and turns that begin a line with `user:` or `assistant:`."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ebbtide.adapters.transfer.messages import message, paragraphs
from ebbtide.adapters.transfer.source import Entry, Source

_HEADING = re.compile(r"\s*# Session: (\d{4}-\d\d-\d\d.*)")
_HEADER = re.compile(r"^(?:# Session: |[-*] \*\*(?:Session Key|Session ID|Source)\*\*|## Conversation Summary).*", re.M)
_SESSION = re.compile(r"\*\*Session ID\*\*:[ \t]*(\S+)")
# A fenced block is matched only to be stepped over, as it may hold a line such as "user: root".
_TURN = re.compile(r"^```.*\n(?:(?!```).*\n)*+```[ \t]*$|^(user|assistant):(?: |$)", re.MULTILINE)
_METADATA = re.compile(r"^.{0,80}\(untrusted[^()\n]{0,40}\):[ \t]*\n```json\n(?:(?!```).*\n)*+```", re.MULTILINE)
_WRAPPING = re.compile(
    r"^\[message_id: [^\]\n]*\]$|^System: \[.*|^-{3}\nQueued #\d+$|^\[Queued messages.*|\[\[reply_to[^\]\n]{0,50}\]\]"
    r"|^\[(?=[^\]\n]{0,200}\d{4}-\d\d-\d\d \d\d:\d\d)[A-Z][^\]\n]{0,200}\] "
    r"|\A\s*<relevant-memories>(?s:.*?)</relevant-memories>",
    re.MULTILINE,
)
_AUTOMATIC = re.compile(
    r"(?:NO_REPLY|HEARTBEAT_OK)\Z|Read HEARTBEAT\.md|A new session was started|Pre-compaction memory"
    r"|(?s:.*)A scheduled reminder has been triggered"
)


def claims(source: Source) -> bool:
    return bool(_HEADING.match(source.head) and re.search(r"\*\*Session (?:Key|ID)|^user:", source.head, re.MULTILINE))


def _own_words(role: str, text: str) -> str:
    """Plug-ins put their text before the person's, and the metadata block or two blank lines come between."""
    if role == "user":
        injected, *said = _METADATA.split(text)
        if not said and injected.startswith("\n") and injected.lstrip().startswith("## "):
            said = [injected.rstrip().rpartition("\n\n\n")[2]]
        text = "\n\n".join(filter(None, (_WRAPPING.sub("", part).strip() for part in said or [injected])))
    text = _WRAPPING.sub("", text).strip()
    return "" if _AUTOMATIC.match(text) else text


def read(source: Source) -> Iterator[Entry]:
    text = "\n".join(line.rstrip() for line in source.lines())
    heading, session = _HEADING.match(text), _SESSION.search(text)
    at = heading[1] if heading else None
    name = session[1] if session and session[1] != "unknown" else f"Session {at or source.name}"
    starts = [found for found in _TURN.finditer(text) if found[1]]
    preface = text[: starts[0].start()] if starts else text
    yield from paragraphs(source, 1, _HEADER.sub("", preface), f"Session {at or source.name}")
    source.leave_out("session header")
    line = preface.count("\n") + 1
    for start, following in pairwise([*starts, None]):
        assert start
        turn = text[start.end() : following.start() if following else None]
        if words := _own_words(start[1], turn):
            yield from message(source, line, words, start[1], at, conversation=name)
        else:
            source.leave_out("automatic message")
        line += turn.count("\n")
