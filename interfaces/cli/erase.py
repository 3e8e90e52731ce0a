"""`ebbtide erase`: the one command that destroys."""

import sys
from collections import Counter

import click

from ebbtide import Erasure, Memory, NotFoundError, RefusedError
from ebbtide.interfaces.cli.display import counted, excerpt
from ebbtide.interfaces.cli.opening import open_store
from ebbtide.interfaces.cli.options import common_options
from ebbtide.interfaces.cli.output import notice, print_result

_SHOWN = 20
_KINDS = {"m": ("memory", "memories"), "t": ("task", "tasks"), "d": ("debate", "debates")}  # by an id's first letter


@click.command()
@click.argument("id", required=False)
@click.option("--scope", help="Erase everything in this scope instead.")
@click.option("--preview", "--dry-run", is_flag=True, help="Show what would go, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@common_options
def erase(id: str | None, scope: str | None, preview: bool, yes: bool, store: str | None, as_json: bool) -> None:
    """Destroy a memory, or a scope, for good.

    Its earlier versions, the memories merged with it and the texts made from it go too. No undo brings them back. It
    shows what would go and asks first, so without a terminal it needs --yes.
    """
    if (id is None) == (scope is None):
        raise click.UsageError("give either the id of a memory or --scope")
    with open_store(store) as memory:

        def run(preview: bool) -> Erasure:
            return memory.erase_scope(scope or "", preview=preview) if id is None else memory.erase(id, preview=preview)

        if not preview and not yes and (planned := run(preview=True)).ids:
            if not sys.stdin.isatty():
                raise RefusedError(
                    f"this would destroy {_tally(planned)} for good, and there is no terminal to ask on; "
                    "pass --yes to erase, or --preview to look"
                )
            notice(_described(memory, planned))
            click.confirm("Erase for good?", abort=True, err=True)
        erasure = run(preview)
        print_result(erasure, _described(memory, erasure), as_json)


def _tally(erasure: Erasure) -> str:
    counts = Counter(id[0] for id in erasure.ids)
    return ", ".join(counted(counts[letter], *names) for letter, names in _KINDS.items() if counts[letter])


def _described(memory: Memory, erasure: Erasure) -> str:
    if not erasure.ids:
        return "That is erased already."
    count = _tally(erasure)
    lines = [f"This would erase {count}:" if erasure.preview else f"Erased {count} (position {erasure.position}):"]
    lines += [f"  {id}  {_text(memory, id) if erasure.preview else ''}".rstrip() for id in erasure.ids[:_SHOWN]]
    if len(erasure.ids) > _SHOWN:
        lines.append(f"  … and {len(erasure.ids) - _SHOWN:,} more")
    if erasure.released:
        lines.append(f"Current again, having been merged into it: {', '.join(erasure.released)}")
    lines += ["Out of its reach:", *(f"  {note}" for note in erasure.unreached)]
    return "\n".join(lines)


def _text(memory: Memory, id: str) -> str:
    try:
        record = memory.get(id)
    except NotFoundError:
        return "(a task or a debate)"
    return excerpt(record.text, 100) if record.id == id else f"(merged into {record.id})"
