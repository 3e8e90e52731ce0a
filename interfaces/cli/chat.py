"""`ebbtide chat`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress

import click
import msgspec

from ebbtide import EbbtideError, Memory, ModelError
from ebbtide.assistant import LLM, Agent
from ebbtide.assistant.layout import username
from ebbtide.interfaces.cli.options import common_options
from ebbtide.interfaces.cli.output import notice, printable

_USUAL_WORKSPACE = "~/ebbtide-workspace"
_HELP = "/model NAME switches the model or the provider, and /quit or Ctrl-D ends the chat."


@click.command()
@click.argument("message", required=False)
@click.option(
    "--provider",
    envvar="EBBTIDE_PROVIDER",
    default="claude",
    help="claude, glm, openai, ollama, or the URL of an OpenAI-compatible server. Default: $EBBTIDE_PROVIDER, "
    "else claude.",
)
@click.option("--model", help="The provider's name for the model.")
@click.option(
    "--workspace",
    envvar="EBBTIDE_WORKSPACE",
    metavar="FOLDER",
    help=f"The Markdown folder, which has its own store unless --store is given. Default: $EBBTIDE_WORKSPACE, "
    f"else {_USUAL_WORKSPACE} with the usual store.",
)
@click.option("--user", default="default", show_default=True, help="Who is talking.")
@click.option("--heartbeat", is_flag=True, help="Go through HEARTBEAT.md every half hour, and show alerts.")
@click.option("--distil", is_flag=True, help="Have the model save the conversation's lasting facts.")
@common_options
def chat(
    message: str | None,
    provider: str,
    model: str | None,
    workspace: str | None,
    user: str,
    heartbeat: bool,
    distil: bool,
    store: str | None,
    as_json: bool,
) -> None:
    """Chat with a model that remembers.

    With MESSAGE, print one reply. Without, answer each line of standard input. With --json, each reply is
    one JSON object on a line.
    """
    llm, user = LLM(provider, model), username(user)
    if message is None and sys.stdin.isatty():
        llm.check()  # before anything is typed
    with ExitStack() as opened:
        memory = opened.enter_context(Memory.open(store)) if store is not None or workspace is None else None
        folder = _USUAL_WORKSPACE if workspace is None else workspace
        agent = opened.enter_context(Agent(llm, folder, heartbeat, distil=distil, memory=memory))
        agent.heartbeat.on_alert(lambda alert: notice(f"Alert: {alert}"))
        if message is not None:
            answered = [_answer(agent, message, user, as_json)]
        else:
            answered = [_obey(agent, line, user, as_json) for line in _lines(agent)]
    if not all(answered) and (message is not None or not sys.stdin.isatty()):
        raise click.exceptions.Exit(1)


def _lines(agent: Agent) -> Iterator[str]:
    if terminal := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 - gives input() line editing
        click.echo(f"The notes are in {agent.workspace.folder}. {_HELP}", err=True)
    while True:
        try:
            line = input("> " if terminal else "").strip()
        except (EOFError, KeyboardInterrupt):
            return
        except UnicodeError:
            raise click.ClickException(f"standard input is not text in {sys.stdin.encoding}") from None
        if line in ("/quit", "/exit"):
            return
        if line:
            yield line


def _obey(agent: Agent, line: str, user: str, as_json: bool) -> bool:
    command, _, name = line.partition(" ")
    try:
        if command == "/help":
            click.echo(_HELP, err=True)
        elif command == "/model":
            if name:
                agent.switch_model(name)
            notice(str(agent.llm))
        else:
            return _answer(agent, line, user, as_json)
    except EbbtideError as error:
        notice(f"Error: {error}")
        return False
    return True


def _answer(agent: Agent, message: str, user: str, as_json: bool) -> bool:
    try:
        reply = agent.chat(message, user)
    except ModelError as error:
        notice(f"Error: {error}. Your message is in the day's notes.")
        return False
    found = {"reply": str(reply), "cut_off": getattr(reply, "cut_off", False)}
    click.echo(msgspec.json.encode(found) if as_json else printable(reply))
    return True
