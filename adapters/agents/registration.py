"""Adds Ebbtide's server and hooks to a client's files, finds them there, and takes them out again."""

import os
import re
import stat
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
from platformdirs import user_state_path
from xxhash import xxh3_64_hexdigest

from ebbtide.adapters.agents.clients import Client
from ebbtide.adapters.agents.documents import Document, JsonDocument, Place, TomlDocument
from ebbtide.adapters.agents.events import HOOK_EVENTS
from ebbtide.events.errors import InvalidInputError, StoreError
from ebbtide.store.files import explained, replacing

_OUR_HOOK = re.compile(r"ebbtide'? hook [\w-]+")


class _Receipt(msgspec.Struct):
    """What `setup` did to a file beyond adding its own entries, so that `--remove` can undo that too."""

    created: list[Place] = []  # the objects and lists that it made; the empty place is the file itself
    folders: list[str] = []
    replaced_server: Any = None
    inserted: str = ""  # into a TOML file, with the blank lines that taking out the table would leave behind


class ConfigFile:
    """One of a client's files. Changes are made to `text`, and reach the disk with `save`."""

    def __init__(self, client: Client, path: Path) -> None:
        self.path, self._client = path, client
        self._target = Path(os.path.realpath(path))  # a link into someone's dotfiles stays a link
        self._receipt_file = user_state_path("ebbtide") / "setup" / xxh3_64_hexdigest(os.fsencode(path))
        self._receipt = _Receipt()
        with suppress(OSError, msgspec.DecodeError):
            self._receipt = msgspec.json.decode(self._receipt_file.read_bytes(), type=_Receipt)
        self._server: Place | None = (client.servers_key, "ebbtide") if path == client.servers_file else None
        self._events = list(HOOK_EVENTS[client.name]) if path == client.hooks_file else []
        self._is_removing = False
        try:
            self.before = self._target.read_bytes().decode() if self._target.exists() else None
            self._document: Document = (
                TomlDocument(self.before or "")
                if path.suffix == ".toml"
                else JsonDocument(self.before or "", relaxed=client.allows_comments)
            )
            self._check()
        except (OSError, ValueError, RecursionError) as error:
            raise InvalidInputError(f"cannot read or parse {path} ({error})") from None
        self._untouched = self._document.text

    @property
    def text(self) -> str | None:
        """None if there is to be no such file."""
        if self._document.text == self._untouched:
            return self.before
        is_ours = self._is_removing and () in self._receipt.created
        return None if is_ours and not self._document.text.strip("{} \t\r\n") else self._document.text

    def get(self, *place: str | int) -> Any:
        value = self._document.data()
        for key in place:
            is_in_list = isinstance(value, list) and isinstance(key, int)
            value = value[key] if is_in_list else value.get(key) if isinstance(value, dict) else None
        return value

    def server(self) -> Any:
        return self.get(*self._server) if self._server else None

    def hooks(self) -> dict[str, list[Place]]:
        """For each event that needs one, where Ebbtide's hooks stand: in its list, or in a group in that list."""
        found: dict[str, list[Place]] = {event: [] for event in self._events}
        for event, places in found.items():
            for number, entry in enumerate(self.get("hooks", event) or ()):
                group = entry.get("hooks") if isinstance(entry, dict) else None
                members = {("hooks", i): each for i, each in enumerate(group)} if isinstance(group, list) else {}
                for inner, hook in [((), entry), *members.items()]:
                    if isinstance(hook, dict) and _OUR_HOOK.search(str(hook.get("command"))):
                        places.append(("hooks", event, number, *inner))
        return found

    def add(self, store: Path) -> None:
        client, receipt = self._client, self._receipt
        if self.before is None:
            receipt.created.append(())
            receipt.folders += [str(folder) for folder in self._target.parents if not folder.exists()]
        if self._server:
            old = self.server()
            if not _is_our_server(old):
                receipt.replaced_server = old
            if isinstance(old, dict) and "command" in old:  # its variables, options and comments stay
                for name, value in client.server(store, _own_options(old)).items():
                    self._put((*self._server, name), value)
            else:
                self._put(self._server, client.server(store))
            if old is None and isinstance(self._document, TomlDocument):
                receipt.inserted = _insertion(self._untouched, self._document.text)
        if self._events and client.name == "cursor" and self.get("version") is None:
            self._put(("version",), 1)
            receipt.created.append(("version",))
        for event, places in self.hooks().items():
            for place in places:
                self._put((*place, "command"), client.hook_command(store))
            if not places:
                self._put(("hooks", event, len(self.get("hooks", event) or ())), client.hook(store))

    def remove(self) -> None:
        document, receipt, self._is_removing = self._document, self._receipt, True
        for places in self.hooks().values():
            for place in reversed(places):
                is_alone_in_group = len(place) > 3 and len(self.get(*place[:4])) == 1
                document.delete(place[:3] if is_alone_in_group else place)
        if self._server and _is_our_server(self.server()):
            if (old := receipt.replaced_server) is None:
                document.delete(self._server)
            elif isinstance(old, dict) and "command" in old:
                for name in self._client.server(Path()).keys() & self.server().keys():
                    place = (*self._server, name)
                    self._put(place, old[name]) if name in old else document.delete(place)
            else:
                document.put(self._server, old)
        for place in sorted(set(receipt.created), key=len, reverse=True):
            if place and self.get(*place) in ({}, []):
                document.delete(place)
        if ("version",) in receipt.created and self.get("version") and not self.get("hooks"):
            document.delete(("version",))
        with suppress(ValueError):
            cut = TomlDocument(self._untouched.replace(receipt.inserted, "", 1))
            if receipt.inserted and cut.data() == document.data():
                document.text = cut.text

    def save(self) -> None:
        if (text := self.text) == self.before:
            return
        with explained(f"write {self.path}"):
            if self.before is not None and not os.access(self._target, os.W_OK):
                raise StoreError(f"cannot write {self.path}: it is read-only")
            if not self._is_removing:
                _write(self._receipt_file, msgspec.json.encode(self._receipt))
            if text is None:
                self._target.unlink()
                for folder in self._receipt.folders:
                    with suppress(OSError):  # it is in use by now
                        Path(folder).rmdir()
            else:
                _write(self._target, text.encode())
            if self._is_removing:
                self._receipt_file.unlink(missing_ok=True)

    def _check(self) -> None:
        shapes: dict[Place, type] = {(): dict, self._server[:1] if self._server else (): dict}
        if self._events:
            shapes |= {("hooks",): dict} | {("hooks", event): list for event in self._events}
        for place, shape in shapes.items():
            if not isinstance(value := self.get(*place), shape) and (value is not None or not place):
                name = ".".join(map(str, place)) or "its top level"
                raise ValueError(f"{name} is not {'a list' if shape is list else 'an object'}")

    def _put(self, place: Place, value: Any) -> None:
        """It makes whatever is missing on the way."""
        if self.get(*place[:-1]) is None:
            self._receipt.created.append(place[:-1])
            self._put(place[:-1], [value] if isinstance(place[-1], int) else {place[-1]: value})
        elif isinstance(place[-1], int) or self.get(*place) != value:
            self._document.put(place, value)


def config_files(client: Client) -> list[ConfigFile]:
    """All are read before any is changed, so a client is never left half set up by a file that cannot be parsed."""
    return [ConfigFile(client, path) for path in dict.fromkeys((client.servers_file, client.hooks_file)) if path]


def _insertion(before: str, after: str) -> str:
    start = next((place for place, old in enumerate(before) if after[place : place + 1] != old), len(before))
    return after[start : start + len(after) - len(before)]


def _own_options(server: dict[str, Any]) -> list[str]:
    """What its owner gave to `ebbtide mcp` beyond what `setup` gives, such as `--scope` or `--read-only`."""
    words = [str(word) for word in server["args"]] if isinstance(server.get("args"), list) else []
    words = words[words.index("mcp") + 1 :] if "mcp" in words else []
    return [
        word
        for before, word in pairwise(["", *words])
        if before != "--store" and word.partition("=")[0] not in ("--store", "--compact", "--project")
    ]


def _is_our_server(entry: object) -> bool:
    return isinstance(entry, dict) and "'-P', '-m', 'ebbtide', 'mcp'" in str(entry.get("args"))


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        if path.exists():
            os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
        file.write(content)
