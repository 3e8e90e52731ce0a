"""Fuzzes the text analysis and the file readers, under caps on time and memory: `python -m bench.fuzz --minutes 10`.

Most inputs repeat a short pattern, which is what makes a regular expression quadratic. A finding is an unexpected
exception, a cap that was hit, or a cost that grows much faster than the input. It needs Linux or macOS.
"""

import json
import random
import resource
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from ebbtide.adapters.agents import capture
from ebbtide.adapters.files import markdown, textfiles
from ebbtide.adapters.transfer import formats
from ebbtide.adapters.transfer.dates import Dates
from ebbtide.adapters.transfer.source import Source
from ebbtide.events.errors import InvalidInputError
from ebbtide.text import (
    conflicts,
    dates,
    entities,
    languages,
    mentions,
    outlines,
    requests,
    secrets,
    small_talk,
    tense,
    traits,
    windows,
    wording,
    words,
)
from ebbtide.text.statements import Statement

_LENGTH = 4000
_SUSPECT_SECONDS = 0.004  # a case that takes this long is tried again, ten times as long
_MOST_GROWTH, _NOTICEABLE_SECONDS = 30, 0.25
_CAP_SECONDS, _CAP_BYTES = 3, 4 << 30

_MARKS = [*" \t\n\r,.;:!?'\"`~*_-+=#@/\\|<>()[]{}%&$’“”。，\0\x1a\xa0\ufeff", "\n\n", ", ", ". ", "  ", "\r\n"]
_LETTERS = [*"aAbZ019éßİıſǅ中あกकि\u0301\u0316\u0f73\uff9e\u200d\u2028٣²ﷺ😀", "ab", "Ab", "1,000", "1.5", "COUNT"]
_WORDS = "the a not no is was did and or my new current to used before now n't 's May march 1st of in 2024 today"
_WORDS += " tomorrow next last days ago Monday always please can you I prefer"
_SYNTAX = ["```", "~~~", "<!--", "-->", "{{", "}}", "](", "![", "<a", "---\n", "# ", "- ", "1. ", "> ", "===\n", "://"]
_SYNTAX += ['""', '{"text":', '"items":[', "text,", "null", "2024-01-02", "1/2/03", "12:30", "GMT+1", "1e999"]
_SYNTAX += ["*a", "[[", "]]", "((", "))", "::", "%%", "^a", "<@U1>"]
_SYNTAX += ["&a ", "\t- ", "* ", "<system-reminder>", "password=", "token: ", "sk-", "-----BEGIN ", "eyJ", "Bearer "]
_ATOMS = (_MARKS, _MARKS, _LETTERS, [f"{word} " for word in _WORDS.split()], _SYNTAX)
_OPENINGS = {
    "csv": ["", "text,at,tags,importance\n", 'text,tags\nx,"', "text\tat\n", "text,"],
    "json": ["", '{"text":"x","tags":"', '[{"text":"x"},\n', '{"results":[', '{"text":"x"}\n', '{"text":"x","at":'],
    "md": ["", "---\ntags: ", "# Title\n", "- item\n"],
    "txt": ["", "1/2/24, 12:30 - Ana: hello\n1/2/24, 12:31 - Ben: ", "[1/2/24, 12:30:00] Ana: hello\n"],
}
_NOTE_FORMATS = ("obsidian", "logseq", "basic-memory", "openclaw")
_MESSAGES = {  # one row of each, around a text
    "slack": lambda text: {"type": "message", "user": "U1", "ts": "1700000000.1", "text": text},
    "claude-code": lambda text: {"type": "user", "sessionId": "s", "uuid": "u", "message": {"content": text}},
    "codex": lambda text: {"type": "event_msg", "payload": {"type": "user_message", "message": text}},
    "chat": lambda text: {"role": "user", "content": text},
}


class Case(NamedTuple):
    """A text of any length. "COUNT" stands for a number that rises, so that no cache answers for the repeats."""

    head: str
    units: tuple[str, ...]
    tail: str

    def text(self, length: int) -> str:
        runs = (
            unit.replace("COUNT", str(number))
            for unit in self.units
            for number in range(length // len(self.units) // len(unit))
        )
        return self.head + "".join(runs) + self.tail


def _case(chance: random.Random, openings: list[str]) -> Case:
    def some(*counts: int) -> str:
        return "".join(chance.choice(chance.choice(_ATOMS)) for _ in range(chance.choice(counts)))

    units = tuple(some(1, 1, 1, 2, 2, 3, 4, 30) for _ in range(chance.choice((1, 1, 2))))
    return Case(chance.choice(openings) + some(0, 0, 1, 2, 5), units, some(0, 1, 2, 5))


def _compare(text: str) -> None:
    """Against the same text with a word changed, with its halves changed, and with its ends swapped."""
    pairs = [(f"It is {text} red", f"It is {text} blue"), (f"It is abc{text}x", f"It is abc{text[::-1]}y")]
    for first, second in (*pairs, (f"Ana {text} Ben", f"Ben {text} Ana")):
        one, other = Statement(first), Statement(second)
        conflicts.far_apart(first, second)
        conflicts.conflict(one, other)
        one.has_the_values_of(other)


def _analysers() -> Iterator[tuple[str, Callable[[str], object]]]:
    yield from {"words": words.word_keys, "entities": entities.entities_in, "windows": windows.windows}.items()
    yield from {"form": wording.form, "conflicts": _compare, "chunks": markdown.chunks}.items()
    yield "consolidated", lambda text: wording.consolidated([text, f"{text} x"])
    yield "days", lambda text: (dates.without_dates(text), list(dates.named_days(text, range(2024, 2026))))
    yield "mentions", lambda text: (mentions.without_relative_mentions(text), mentions.first_mention(text))
    yield from {"outline": outlines.outline, "traits": traits.traits_of, "language": languages.language_of}.items()
    yield from {"secrets": secrets.mask_secrets, "capture": capture.cleaned}.items()
    yield "requests", lambda t: (requests.share_asking(t), requests.sets_a_rule(t), requests.only_acknowledges(t))
    yield "tense", lambda t: (tense.asks_about_the_past(t), tense.announces_a_change(t), tense.announces_an_ending(t))
    yield "small talk", lambda text: small_talk.is_small_talk(text[:100] + text[-10:])
    yield "dates", lambda text: Dates().read(text[:12] + text[-12:], "the date")


def _read(path: Path, text: str, format: str | None = None) -> None:
    text = json.dumps([_MESSAGES[format](text)]) if format in _MESSAGES else text
    path.write_bytes(text.encode("utf-16" if len(text) % 16 == 1 else "utf-8"))
    textfiles.read_text(path)
    source = Source(path, path.name, Dates())
    deque(formats.READERS[format or formats.detect(source)].read(source), maxlen=0)


def targets_in(scratch: Path) -> dict[str, Callable[[str], object]]:
    return (
        dict(_analysers())
        | {ending: partial(_read, scratch / f"input.{ending}") for ending in _OPENINGS}
        | {format: partial(_read, scratch / "input.md", format=format) for format in _NOTE_FORMATS}
        | {format: partial(_read, scratch / "input.json", format=format) for format in _MESSAGES}
    )


def _out_of_time(*_: object) -> None:
    raise TimeoutError(f"over {_CAP_SECONDS} s")


def _seconds(target: Callable[[str], object], text: str) -> float:
    began = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, _CAP_SECONDS)
    try:
        with suppress(InvalidInputError):
            target(text)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - began


def _finding(target: Callable[[str], object], case: Case) -> str | None:
    try:
        if (short := _seconds(target, case.text(_LENGTH))) < _SUSPECT_SECONDS:
            return None
        long = _seconds(target, case.text(10 * _LENGTH))
    except Exception as error:  # whatever it is, it is the finding
        return f"{error!r:.200}"
    return f"{long / short:.0f}× the time" if long > max(_MOST_GROWTH * short, _NOTICEABLE_SECONDS) else None


@click.command()
@click.option("--minutes", default=5.0, show_default=True, help="Of processor time, shared evenly among the targets.")
@click.option("--seed", default=1, show_default=True)
@click.argument("only", nargs=-1)
def main(minutes: float, seed: int, only: tuple[str, ...]) -> None:
    """Fuzz every target, or those named. Each finding is printed with its input, and makes the exit status 1."""
    resource.setrlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES))
    signal.signal(signal.SIGPROF, _out_of_time)
    with tempfile.TemporaryDirectory() as scratch:
        targets = targets_in(Path(scratch))
        if unknown := set(only) - set(targets):
            raise click.UsageError(f"there is no target {min(unknown)!r}; choose among {', '.join(targets)}")
        findings = 0
        for name in only or targets:
            chance, cases = random.Random(f"{seed} {name}"), 0
            end = time.process_time() + 60 * minutes / len(only or targets)
            while time.process_time() < end:
                case, cases = _case(chance, _OPENINGS.get("md" if name in _NOTE_FORMATS else name, [""])), cases + 1
                if found := _finding(targets[name], case):
                    click.echo(f"{name}: {found}: {case!a}")
                    findings += 1
            click.echo(f"{name}: {cases:,} cases")
    raise SystemExit(bool(findings))


if __name__ == "__main__":
    main()
