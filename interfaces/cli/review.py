"""`ebbtide review`: lists the decisions that wait for a person, and takes verdicts at a prompt or from a script."""

import sys

import click

from ebbtide import Memory, NotFoundError, RefusedError, Review
from ebbtide._followers import sync_beads
from ebbtide.interfaces.cli.display import counted, excerpt, print_changed, when
from ebbtide.interfaces.cli.opening import open_for_reading, open_store
from ebbtide.interfaces.cli.options import common_options
from ebbtide.interfaces.cli.output import heading, notice, print_json, printable

_VERDICTS = ("merge", "supersede", "keep_older", "keep", "dismiss", "accept")


@click.command()
@click.argument("review_id", required=False)
@click.argument("verdict", required=False, type=click.Choice(_VERDICTS, case_sensitive=False), metavar="[VERDICT]")
@click.option("--scope", help="Only this scope.")
@click.option("--kind", type=click.Choice(["conflict", "duplicate", "proposal", "fading"]))
@click.option("--limit", "-n", type=click.IntRange(0), help="At most this many.")
@click.option(
    "--interactive/--list", "-i/-l", default=None, help="Ask about each, or just list. Default: ask on a terminal."
)
@common_options
def review(
    review_id: str | None,
    verdict: str | None,
    scope: str | None,
    kind: str | None,
    limit: int | None,
    interactive: bool | None,
    store: str | None,
    as_json: bool,
) -> None:
    """Go through the review queue, or give one review a VERDICT.

    \b
    merge       make one memory that keeps every statement of both
    supersede   retire the older in favour of the newer
    keep_older  retire the newer in favour of the older
    keep        keep both; for a fading memory, count a use
    dismiss     leave things as they are
    accept      do what an actor proposed, such as marking the older as outdated

    `ebbtide undo` takes a verdict back, and the review waits again.
    """
    if interactive and as_json:
        raise click.UsageError("--interactive does not go with --json")
    if review_id is not None and verdict is not None:
        with open_store(store) as memory:
            changed = memory.resolve(review_id, verdict)
            sync_beads(memory)
        print_changed(changed, f"Answered {review_id} with {verdict}; {changed.id} stands", as_json)
        return
    if interactive is None:
        interactive = not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    with (open_store if interactive else open_for_reading)(store) as memory:
        sync_beads(memory)
        queue = memory.reviews(scope, kind=kind, limit=limit if review_id is None else None)
        if review_id is not None and not (queue := [each for each in queue if each.id == review_id]):
            raise NotFoundError(f"no review with the id {review_id!r} is waiting")
        if as_json:
            print_json(queue)
        elif not queue:
            click.echo("Nothing waits for review.")
        elif interactive:
            _ask(memory, queue)
            sync_beads(memory)
        else:
            for each in queue:
                _print_review(each, 300)
                click.echo(f"  ebbtide review {each.id} {'|'.join(each.verdicts)}")


def _print_review(review: Review, most: int) -> None:
    heading(f"{review.id} ({review.kind}, in {excerpt(review.scope, 60)}): {review.question}")
    ages = ("older ", "newer ") if len(review.memories) == 2 else ("",)
    for age, record in zip(ages, review.memories, strict=True):
        click.echo(f"  {age}{record.id}  {when(record.at)}  {excerpt(record.text, most)}")


def _ask(memory: Memory, queue: list[Review]) -> None:
    answered = 0
    for review in queue:
        # An earlier verdict may have retired one of this review's memories.
        if any((now := memory.get(each.id)).id != each.id or now.status != "current" for each in review.memories):
            continue
        _print_review(review, 2000)
        try:
            verdict = _prompt((*review.verdicts, "later", "quit"))
        except click.Abort:
            click.echo()
            break
        if verdict == "quit":
            break
        if verdict != "later":
            try:
                click.echo(f"Logged at position {memory.resolve(review.id, verdict).position}.")
                answered += 1
            except RefusedError as error:
                notice(f"Not done: {error}.")
    click.echo(f"\nAnswered {counted(answered, 'review', 'reviews')}.")


def _prompt(answers: tuple[str, ...]) -> str:
    """An answer goes by the start of its last word, so "k" is keep and "o" is keep_older."""
    parts = {answer: answer.rpartition("_") for answer in answers}

    def meant(typed: str) -> str:
        start = typed.strip().lower()
        matches = [answer for answer, (*_, word) in parts.items() if word.startswith(start) or answer == start]
        if len(matches) != 1:
            raise click.BadParameter(printable(f"{typed!r} is not one of the answers, or its letter"))
        return matches[0]

    shown = ", ".join(f"{head}{joint}({word[0]}){word[1:]}" for head, joint, word in parts.values())
    return str(click.prompt(shown, "later", value_proc=meant))
