"""The `ebbtide` command. A subcommand's module is imported only when it runs, which keeps starts quick."""

import atexit
import errno
import gc
import logging
import os
import re
import sys
from contextlib import suppress
from pkgutil import resolve_name

import click

from ebbtide import EbbtideError
from ebbtide.interfaces.hooks.entry import run_hook

# In the order of the help text.
COMMANDS = {
    "setup": "setup:setup",
    "doctor": "doctor:doctor",
    "capture": "capture:capture",
    "demo": "demo:demo",
    "remember": "memories:remember",
    "recall": "reading:recall",
    "list": "reading:list_",
    "show": "reading:show",
    "brief": "reading:brief",
    "touch": "memories:touch",
    "update": "memories:update",
    "relate": "memories:relate",
    "forget": "memories:forget",
    "erase": "erase:erase",
    "import": "transfer:import_",
    "export": "transfer:export",
    "consolidate": "upkeep:consolidate",
    "review": "review:review",
    "status": "upkeep:status",
    "reembed": "upkeep:reembed",
    "policy": "upkeep:policy",
    "vault": "vault:vault",
    "log": "log:log",
    "undo": "log:undo",
    "replay": "audit:replay",
    "verify": "audit:verify",
    "backup": "audit:backup",
    "mcp": "servers:mcp",
    "serve": "servers:serve",
    "chat": "chat:chat",
    "task": "task:task",
    "decisions": "decisions:decisions",
    "replica": "replica:replica",
    "shared": "shared:shared",
}

# What the library, the MCP tools and other programs call the same thing.
_ELSEWHERE = {
    "store": "remember",
    "add": "remember",
    "save": "remember",
    "search": "recall",
    "find": "recall",
    "get": "show",
    "history": "show",
    "delete": "forget",
    "stats": "status",
    "events": "log",
    "resolve": "review",
    "help": "--help",
}


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if error.option_name in ("--store", "--json", "--scope"):
                raise click.UsageError(f"put {error.option_name} after the command's name", ctx) from None
            raise

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = [_ELSEWHERE[name]] if name in _ELSEWHERE else get_close_matches(name.lower(), COMMANDS, 1)
            if near:
                ctx.fail(f"No such command {name!r}. Did you mean {near[0]!r}?")
        return super().resolve_command(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"{__name__}.{COMMANDS[cmd_name]}") if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except EbbtideError as error:
            raise click.ClickException(str(error)) from error
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:  # it quotes the argument at fault, which may be a URI with its password
            message, found = re.subn(r"(?s)mongodb\S*:/.*|\S*:\S*@\S*", "[URI]", error.format_message())
            if found:
                raise click.UsageError(message, error.ctx) from None
            raise


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""Options go after the command's name. Put `--` before a text that starts with a dash.

    Times are ISO 8601, such as 2026-03-01 or 2026-03-01T14:30, and local unless they name a zone.

    The exit status is 0 for success, 1 for an error and 2 for wrong usage. Notices go to standard error.""",
)
@click.version_option(package_name="ebbtide")
def cli() -> None:
    """Long-term memory for AI agents that its owner can audit."""


def _import_command(arguments: list[str]) -> None:
    """Imports make no garbage, so looking through them for some, now and at exit, would only cost time."""
    gc.disable()
    if arguments[:1] == ["recall"]:
        from ebbtide.interfaces.cli.head_start import load_the_embedder_ahead

        load_the_embedder_ahead(arguments[1:])
    if arguments:
        cli.get_command(click.Context(cli), arguments[0])
    gc.freeze()
    gc.enable()


def _skip_teardown(statuses: list[object]) -> None:
    """The last step of an exit, after threads have ended and stores have closed.

    Freeing every module and the model, just before the system does, would take a tenth of a recall's time.
    """
    if statuses == [0]:
        with suppress(OSError, AttributeError, ValueError):  # Python's own exit deals with a broken or missing stream
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)


def main() -> None:
    if sys.argv[1:2] == ["hook"]:  # not one of click's commands: its status for wrong usage would block the prompt
        run_hook(sys.argv[2:])
    logging.getLogger("ebbtide").addHandler(logging.StreamHandler())
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    statuses: list[object] = []
    if sys.argv[1:2] == ["recall"]:
        atexit.register(_skip_teardown, statuses)  # before the library's own, so that it runs after them
    _import_command(sys.argv[1:])
    try:
        cli(prog_name="ebbtide")
    except SystemExit as ending:
        statuses.append(ending.code)
        raise
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries the write again at exit
        sys.exit("Error: the output could not be written, as its disk is full")
