"""`ebbtide demo`: three simulated months in a store of its own, with the real actors."""

import os
import signal
import sys
import tempfile
import threading
import webbrowser
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
from msgspec import Struct

from ebbtide import Event, Hit, Memory, RefusedError
from ebbtide._settings import folder_of
from ebbtide.actors.rules import RULES
from ebbtide.interfaces.cli import story
from ebbtide.interfaces.cli.display import counted, excerpt, marked
from ebbtide.interfaces.cli.options import json_option
from ebbtide.interfaces.cli.output import heading, notice, print_json, print_table, printable, progress_bars
from ebbtide.interfaces.mcp import require_sdk
from ebbtide.store.files import explained

EXAMPLE = Path(__file__).with_name("example")

# The invented notes must not reach the user's own vault, tracker, replica or paid model.
_OUTSIDE = ("EBBTIDE_VAULT", "EBBTIDE_BEADS", "EBBTIDE_REPLICA", "EBBTIDE_SHARED", "EBBTIDE_JUDGE")
_COUNT_EVERY_DAYS = 15
_WITHOUT_THE_MODEL = (
    "Nobody told revise which facts had changed. To spare you a download, the demo goes by their wording alone;\n"
    "your own store uses the change model, which also finds changes that are said in other words."
)


class _Decision(Struct):
    actor: str
    day: int
    event: Event
    texts: dict[str, str]


class _Answer(Struct):
    question: str
    as_of_day: int | None
    mode: str
    hits: list[Hit]


class _Outcome(Struct):
    store: str | None
    imported: int
    days: int
    tiers: dict[int, dict[str, int]]  # by day
    counts: dict[str, int]  # decisions by actor
    decisions: list[_Decision]
    answers: list[_Answer]
    reviews: int
    position: int
    live_digest: str
    replayed_digest: str
    matches: bool


class _Calendar:
    """A clock whose last day is the real present."""

    def __init__(self) -> None:
        self._start = datetime.now(UTC) - timedelta(days=story.DAYS)
        self.day = 0

    def time_of(self, day: int) -> datetime:
        return self._start + timedelta(days=day)

    def day_of(self, moment: datetime) -> int:
        return (moment - self._start).days

    def __call__(self) -> datetime:
        return self.time_of(self.day)


@click.command()
@click.option("--store", metavar="FOLDER", help="Keep the demo's store in this empty folder. Default: a temporary one.")
@click.option("--serve", is_flag=True, help="Then serve the audit page on that store.")
@click.option("--port", type=click.IntRange(0, 65_535), default=8765, show_default=True, help="0 picks a free one.")
@json_option
def demo(store: str | None, serve: bool, port: int, as_json: bool) -> None:
    """Watch the actors work through three simulated months.

    The demo imports the notes of an invented bakery into a store of its own. Only the user's saves and uses are
    scripted, and the actors' decisions are real.
    """
    if serve:
        require_sdk()
    for name in _OUTSIDE:
        os.environ.pop(name, None)
    with ExitStack() as stack:
        keep = store is not None
        folder = _empty(store) if keep else Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ebbtide-")))
        outcome = _run(folder, keep)
        (print_json if as_json else _print)(outcome)
        if not outcome.matches:
            raise click.ClickException("the replayed digest differs from the live one")
        if serve:
            _serve(folder, port)


def _empty(store: str | None) -> Path:
    folder = folder_of(store, "--store")
    with explained(f"use {folder} for the demo"):
        if folder.exists() and any(folder.iterdir()):
            raise RefusedError(f"{folder} is not empty; the demo's invented notes need a folder of their own")
    return folder


def _run(folder: Path, keep: bool) -> _Outcome:
    from ebbtide.adapters.transfer import import_path

    calendar = _Calendar()
    with Memory.open(folder, clock=calendar, background=False, detector="none") as memory:
        import_path(memory, EXAMPLE, scope="default")
        imported, tiers = memory.stats().memories, {}
        memory.settle()  # a first run fetches the model here, with a bar of its own
        with progress_bars(worth_showing=1 if sys.stderr.isatty() else story.DAYS + 1) as progress:
            for calendar.day in range(story.DAYS + 1):
                if calendar.day:
                    story.live(memory, calendar.day)
                memory.consolidate()
                if calendar.day % _COUNT_EVERY_DAYS == 0:
                    tiers[calendar.day] = memory.stats().tiers
                progress("days", calendar.day, story.DAYS)
        answers = [_answer(memory, calendar, *question) for question in story.QUESTIONS]
        actors = [rule.name for rule in RULES]
        decided = [event for event in memory.events() if event.origin in actors]
        replayed, live = memory.replay(), memory.digest()
        return _Outcome(
            store=str(folder) if keep else None,
            imported=imported,
            days=story.DAYS,
            tiers=tiers,
            counts={actor: sum(event.origin == actor for event in decided) for actor in actors},
            decisions=[_decision(memory, calendar, event) for event in _samples(decided, actors)],
            answers=answers,
            reviews=memory.stats().reviews,
            position=replayed.position,
            live_digest=live,
            replayed_digest=replayed.digest or "",
            matches=replayed.digest == live,
        )


def _samples(decided: list[Event], actors: list[str]) -> list[Event]:
    """For each actor, its first decision of each kind; one that it had to work out, if there is any."""
    first: dict[tuple[str, str], Event] = {}
    for event in sorted(decided, key=lambda event: event.reason in ("pinned", "may_say_the_same")):
        first.setdefault((event.origin, event.kind), event)
    return sorted(first.values(), key=lambda event: (actors.index(event.origin), event.position))


def _decision(memory: Memory, calendar: _Calendar, event: Event) -> _Decision:
    before = memory.as_of(event.position - 1)
    return _Decision(event.origin, calendar.day_of(event.at), event, {id: before.get(id).text for id in event.ids})


def _answer(memory: Memory, calendar: _Calendar, question: str, limit: int, day: int | None) -> _Answer:
    reader = memory if day is None else memory.as_of(calendar.time_of(day))
    hits = reader.recall(question, limit=limit, record=False)
    return _Answer(question, day, hits.mode, list(hits))


def _print(outcome: _Outcome) -> None:
    click.echo(f"Imported {counted(outcome.imported)} about an invented bakery, and lived through {outcome.days} days.")
    heading("Tiers: what is used stays, and the rest ebbs")
    print_table(("day", *outcome.tiers[0]), [(day, *tiers.values()) for day, tiers in outcome.tiers.items()])
    heading(f"Decisions: {', '.join(f'{count} by {actor}' for actor, count in outcome.counts.items())}")
    for decision in outcome.decisions:
        event = decision.event
        click.echo(
            f"\n{decision.actor}, on day {decision.day} (position {event.position}, confidence {event.confidence:.2f})"
        )
        click.echo(click.wrap_text(event.summary, 100, initial_indent="  ", subsequent_indent="  "))
        for id, text in decision.texts.items():
            click.secho(f"    {id}  {excerpt(text, 82)}", dim=True)
    click.echo(f"\n{_WITHOUT_THE_MODEL}")
    by_keyword = all(answer.mode == "keyword" for answer in outcome.answers)
    heading(f"Questions, answered by keyword{'' if by_keyword else ' and meaning'}")
    for answer in outcome.answers:
        click.echo(answer.question + ("" if answer.as_of_day is None else f" (as of day {answer.as_of_day})"))
        for hit in answer.hits:
            click.echo(f"  {hit.id}  {hit.tier:<10}  {marked(hit)}")
    click.echo(f"{counted(outcome.reviews, 'doubt waits', 'doubts wait')} for review.")
    heading(f"Replay of all {outcome.position:,} events, from nothing")
    click.echo(f"live      {outcome.live_digest}\nreplayed  {outcome.replayed_digest}")
    click.echo("The digests match." if outcome.matches else "The digests differ.")
    if outcome.store:
        click.echo(printable(f"\nThe store is in {outcome.store}. Give that as --store to review, show or log."))


def _serve(folder: Path, port: int) -> None:
    from ebbtide.interfaces.mcp.http import serve

    def ready(url: str) -> None:
        notice(f"\nThe audit page is at {url}/ until you press Ctrl-C.")
        if sys.stdout.isatty():
            # A browser that runs in the terminal does not return, and needs the server to answer it.
            threading.Thread(target=webbrowser.open, args=(f"{url}/",), daemon=True).start()

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the temporary store is removed
    with Memory.open(folder, wait_for_model=False, detector="none") as memory, suppress(KeyboardInterrupt):
        serve(memory, host="127.0.0.1", port=port, ready=ready)
