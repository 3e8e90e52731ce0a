"""What the readers of coding agents' transcripts share. They keep what the hooks capture, in the same form."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ebbtide.adapters.agents.capture import capture, cleaned
from ebbtide.adapters.agents.projects import PERSONAL_SCOPE, project_scope, remote_scope
from ebbtide.adapters.transfer.source import Bad, Entry, Item, Note, Source, title_of
from ebbtide.events.errors import InvalidInputError


class Turn(NamedTuple):
    """A prompt, or a final reply."""

    line: int
    author: Literal["user", "assistant"]
    text: str
    at: object
    session: str
    folder: str
    remote: str = ""  # the repository's address, if the transcript names it
    sent: str = ""  # the prompt as a hook saw it, if that is more than the person's words


def _scope(folder: str, remote: str) -> str:
    if not folder or "\0" in folder:
        return PERSONAL_SCOPE
    path = Path("/", folder)  # a Windows path must not be taken for one below the current folder
    try:
        by_remote = None if path.is_dir() else remote_scope(remote)
        return by_remote or project_scope(path) or PERSONAL_SCOPE
    except (OSError, UnicodeError):
        raise InvalidInputError(f"the project's folder, {folder!a:.200}, cannot be looked up") from None


def remark(found: Bad | Note) -> Bad | Note:
    """What to report of a line that is no row. The agent may be writing the last one just now."""
    if isinstance(found, Bad) and found.torn:
        return Note(found.line, "left out the last line, which is not yet written in full")
    return found


def saved(source: Source, turn: Turn, client: str) -> Iterator[Entry]:
    try:
        at = source.dates.read(turn.at, "timestamp") if turn.at else None
        session, scope = turn.session or title_of(source.path.stem), source.shared(_scope, turn.folder, turn.remote)
    except InvalidInputError as error:
        yield Bad(turn.line, str(error))
        return
    fields, notes = capture(turn.text, author=turn.author, conversation=session, scope=scope, client=client, at=at)
    yield from (Note(turn.line, note) for note in notes)
    if fields is None:
        source.leave_out("command or small talk")
    else:
        by_hook = (
            ({"text": cleaned(turn.sent)[0], "author": turn.author, "conversation": session},) if turn.sent else ()
        )
        yield Item(turn.line, fields, former=by_hook)
