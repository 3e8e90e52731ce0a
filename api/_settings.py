"""Settings: arguments first, then EBBTIDE_* variables, then settings.toml in the store."""

import os
from pathlib import Path
from typing import Any

import msgspec

from ebbtide.adapters.files.textfiles import read_text
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError

SETTINGS_FILE = "settings.toml"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    embedder: str = "default"  # or "english", "multilingual", "none", or from the environment only "module:attribute"
    model_dir: str | None = None
    detector: str = "default"  # "model", "none", or by default the model if the embedder is the built-in one
    vault: str | None = None  # the folder for notes
    beads: str | None = None  # the folder in which to run `bd`
    judge: str | None = None  # "provider" or "provider:model"
    replica: str | None = None  # a MongoDB URI
    shared: str | None = None  # a MongoDB URI: the log is there, and the folder is a cache
    capture: bool | str = True  # whether coding agents' hooks save prompts and replies; also "on" or "off"
    capture_off_in: tuple[str, ...] | str = ()  # projects in which they do not, by folder or by scope


def folder_of(path: object, what: str) -> Path:
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise InvalidInputError(f"{what} must be the path of a folder, not {limits.shown(path)}")
    return Path(path).expanduser().absolute()


def store_folder(path: object) -> Path:
    if path is None and not (path := os.environ.get("EBBTIDE_STORE")):
        from platformdirs import user_data_path

        return user_data_path("ebbtide")
    if isinstance(path, str) and path.startswith(("mongodb://", "mongodb+srv://")):  # it may hold a password
        raise InvalidInputError("the store is a folder, not a URI; give the URI as shared= or --shared")
    return folder_of(path, "the store")


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib  # most stores have no such file

    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInputError(f"{path} is not valid TOML: {error}") from None


def load_settings(folder: Path, **arguments: object) -> Settings:
    file = folder / SETTINGS_FILE
    values = read_toml(file) if os.path.isfile(file) else {}  # noqa: PTH113 - unlike Path's, it never raises
    if ":" in str(values.get("embedder")):
        raise InvalidInputError(f"{file} may not name code to run; set EBBTIDE_EMBEDDER instead")
    for name in Settings.__struct_fields__:
        if value := os.environ.get(f"EBBTIDE_{name.upper()}"):
            values[name] = value
    values |= {name: value for name, value in arguments.items() if value is not None}
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"a setting in {file} or an EBBTIDE_* variable is not valid: {error}") from None
