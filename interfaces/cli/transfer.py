"""`ebbtide import` and `ebbtide export`."""

import shutil
import signal
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from ebbtide import Memory
from ebbtide.adapters import transfer
from ebbtide.adapters.files.watcher import Watcher
from ebbtide.interfaces.cli.display import counted, excerpt
from ebbtide.interfaces.cli.opening import open_store
from ebbtide.interfaces.cli.options import common_options, given, tag_option
from ebbtide.interfaces.cli.output import notice, print_json, print_result, printable, progress_bars
from ebbtide.store.files import explained

_SHOWN_NOTES = 50


def _print_remarks(kind: str, remarks: Sequence[transfer.Remark], total: int, *, err: bool) -> None:
    for remark in remarks:
        click.echo(f"{kind}: {printable(str(remark))}".replace("\n", "\\n"), err=err)
    if total > len(remarks):
        click.echo(f"{kind}: and {total - len(remarks):,} more; --json lists up to 10,000", err=err)


def _summary(report: transfer.ImportReport) -> str:
    what = f"{counted(report.imported)} and {counted(report.links, 'link', 'links')}"
    formats = ", ".join(name for name, _ in Counter(report.files.values()).most_common())
    files = counted(len(report.files), "file", "files") + (f" ({formats})" if formats else "")
    read = f"{what} from {files}"
    said = [f"Dry run: read {read}, and wrote nothing." if report.dry_run else f"Imported {read}."]
    if report.updated or report.forgotten:
        said.append(f"Updated: {report.updated:,}. Forgotten: {report.forgotten:,}.")
    if report.repeats:
        said.append(f"Already in the store: {report.repeats:,}.")
    if not report.imported + report.repeats + report.updated + report.forgotten:
        return f"Nothing was imported from {files}."
    if report.failed:
        said.append(f"Could not be read: {report.failed:,}.")
    return " ".join(said)


def _print_report(report: transfer.ImportReport, as_json: bool, shown_notes: int = _SHOWN_NOTES) -> None:
    _print_remarks("error", report.problems, report.failed, err=True)
    if as_json:
        print_json(report)
    else:
        if shown_notes:
            _print_remarks("note", report.notes[:shown_notes], len(report.notes) + report.more_notes, err=False)
        click.echo(_summary(report))


def _watch(
    memory: Memory, sync: transfer.Sync, first: transfer.ImportReport, paths: Sequence[Path], as_json: bool
) -> None:
    """Until the command is interrupted. A report is printed when a memory has changed, or a problem is new."""
    problems, turn = first.problems, threading.Lock()

    def follow() -> None:
        nonlocal problems
        with turn:
            report = sync.run()
            if report.imported + report.updated + report.forgotten + report.links or report.problems != problems:
                memory.settle()
                _print_report(report, as_json, shown_notes=0)
            problems = report.problems

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        for path in paths:
            watcher = Watcher(path.resolve(), follow)
            watcher.start()
            stack.callback(watcher.stop)
        click.echo("Watching for changes. Press Ctrl-C to stop.", err=True)
        threading.Event().wait()


def _spooled(path: Path, stack: ExitStack) -> Path:
    """A pipe is copied to a private file, since detection reads it more than once."""
    if str(path) != "-" and not path.is_fifo():
        return path
    with explained("keep a copy of the piped input"):
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "stdin"
        with click.open_file(str(path), "rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
    return copy


def _revise(memory: Memory, scope: str | None, *, err: bool) -> None:
    with progress_bars() as progress:
        report = memory.consolidate(scope=scope, actors=("merge", "revise"), progress=progress)
    found, waiting = counted(report.counts.get("outdated", 0), "change", "changes"), f"{report.reviews:,}"
    click.echo(f"Found {found} of fact. Reviews waiting: {waiting}.", err=err)
    for name, problem in report.problems.items():
        notice(f"The {name} is failing: {problem}")


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option("--format", type=click.Choice(transfer.FORMATS, case_sensitive=False), help="Default: detect it.")
@click.option("--scope", help="Put everything in this scope. Default: the scope that a row names, else 'default'.")
@tag_option("A tag for every memory, or several with commas; repeatable.")
@click.option("--day-first/--month-first", default=None, help="How to read a date such as 01/02/2026.")
@click.option("--sync", is_flag=True, help="Follow the files: update what was edited, and forget what was deleted.")
@click.option("--watch", is_flag=True, help="Sync, and go on doing so whenever a file changes.")
@click.option("--dry-run", is_flag=True, help="Read and check, without opening the store.")
@click.option("--no-embed", is_flag=True, help="Leave the embedding to the next query, consolidate or server.")
@click.option("--revise", is_flag=True, help="Then look for changed facts, which is slow with the change model.")
@common_options
def import_(
    paths: tuple[Path, ...],
    sync: bool,
    watch: bool,
    dry_run: bool,
    no_embed: bool,
    revise: bool,
    store: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Import notes, tables, chats or another memory program's files.

    PATH is a file, a folder, a zip, or - for standard input. Importing again adds nothing twice. A row that
    cannot be read is named by file and line, the rest goes in, and the exit status is 1.
    """
    if revise and (dry_run or no_embed):
        raise click.UsageError("--revise does not go with --dry-run or --no-embed")
    if (sync or watch) and (dry_run or any(str(path) == "-" or path.is_fifo() for path in paths)):
        raise click.UsageError("--sync and --watch do not go with --dry-run or piped input")
    for path in paths:
        if str(path) != "-":
            with explained(f"read {path}"):  # before a store is made for nothing
                path.stat()
    with ExitStack() as stack:
        files = [_spooled(path, stack) for path in paths]
        memory = None if dry_run else stack.enter_context(open_store(store, embedder=None if no_embed else "default"))
        syncing = None
        with progress_bars() as progress:
            if memory and (sync or watch):
                syncing = transfer.Sync(memory, files, transfer.checked_options(**given(options)))
                report = syncing.run(progress)
            else:
                report = transfer.import_path(memory, *files, dry_run=dry_run, progress=progress, **given(options))
        _print_report(report, as_json)
        if memory and not no_embed and report.imported + report.repeats + report.updated:
            with progress_bars() as progress:
                memory.settle(progress=progress)
        if memory and revise:
            _revise(memory, options["scope"], err=as_json)
        elif memory and report.imported and not as_json:
            waiting = counted(memory.stats(options["scope"]).backlog["revise"])
            click.echo(f"Not yet checked for changed facts: {waiting}. `ebbtide consolidate` does that.")
        if memory and syncing and watch:
            _watch(memory, syncing, report, paths, as_json)
            return
    if not report.ok:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("file", required=False)
@click.option("--output", "-o", metavar="FILE", help="The same as FILE.")
@click.option(
    "--format",
    type=click.Choice(transfer.EXPORT_FORMATS, case_sensitive=False),
    help="Default: by the file's ending (.jsonl, .md, .csv), else jsonl.",
)
@click.option("--scope", help="Only this scope. Default: all of them.")
@common_options
def export(
    file: str | None, output: str | None, format: str | None, scope: str | None, store: str | None, as_json: bool
) -> None:
    """Export memories as JSON Lines, Markdown or CSV.

    Without FILE, the export goes to standard output. Importing JSON Lines gives the same memories, tiers and
    links. The format "full" adds every version and event, as a person's request for their data needs.
    """
    if file and output:
        raise click.UsageError("name the file once, as FILE or with --output")
    file = file or output or "-"
    if file == "-" and as_json and format not in (None, "jsonl"):
        raise click.UsageError(f"standard output cannot hold both JSON and {format}; name a file")
    with open_store(store, embedder=None, read_only=True) as memory:
        if scope is not None and scope not in (known := memory.scopes()):
            notice(f"There is nothing in that scope. The store has: {excerpt(', '.join(known)) or 'none'}")
        if file == "-":
            _to_standard_output(memory, format or "jsonl", scope)
            return
        written = transfer.export_path(memory, file, format=format, scope=scope)
    name = click.format_filename(file)
    print_result({"exported": written, "file": name}, f"Exported {counted(written)} to {name}.", as_json)


def _to_standard_output(memory: Memory, format: str, scope: str | None) -> None:
    terminal, out = sys.stdout.isatty(), sys.stdout.buffer

    def write(piece: str) -> None:
        out.write((printable(piece.replace("\r\n", "\n")) if terminal else piece).encode())

    try:
        transfer.export(memory, write, format=format, scope=scope)
        out.flush()
    except BrokenPipeError:
        raise  # the reader has seen enough, and click ends quietly
    except OSError as error:
        raise click.ClickException(f"cannot write the export: {error.strerror}") from error
