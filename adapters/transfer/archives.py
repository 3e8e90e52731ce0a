"""Unpacks a zip into a private folder, within limits."""

import lzma
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ebbtide.events.errors import InvalidInputError

MOST_BYTES = 10**9
MOST_FILES = 200_000
MOST_GROWTH = 200  # text packs to about a tenth of its size
_ALWAYS_ALLOWED_BYTES = 20 * 10**6


def is_zip(path: Path) -> bool:
    """An office document is a zip too, but is not named as one."""
    if path.suffix.casefold() == ".zip":
        return True
    return not path.suffix and path.is_file() and zipfile.is_zipfile(path)


def unpack(path: Path, folder: Path, is_wanted: Callable[[PurePosixPath], bool]) -> int:
    """Returns how many files were not wanted. A zip inside the zip becomes a folder, and shares its limits."""
    room = min(MOST_BYTES, max(_ALWAYS_ALLOWED_BYTES, MOST_GROWTH * path.stat().st_size))
    limit, files, unwanted, pending = room, 0, 0, [(path, folder)]
    try:
        for packed, target in pending:
            with zipfile.ZipFile(packed) as archive:
                members = [each for each in archive.infolist() if not each.is_dir()]
                for member in members:
                    member.filename = _name(member)
                inner = [each for each in members if packed == path and _is_inner_zip(each.filename)]
                wanted = [each for each in members if is_wanted(PurePosixPath(each.filename))] + inner
                # Reading stops at the size that a member declares, so the declared sizes can be trusted.
                room, files = room - sum(each.file_size for each in wanted), files + len(wanted)
                if room < 0 or files > MOST_FILES:
                    raise InvalidInputError(
                        f"it would unpack to more than the limit for a zip of its size, {limit // 10**6:,} MB in "
                        f"{MOST_FILES:,} files; if you trust it, unpack it and import the folder"
                    )
                unwanted += len(members) - len(wanted)
                target.mkdir(parents=True, exist_ok=True)
                for member in wanted:
                    # `extract` keeps every name inside the folder, and makes no links.
                    written = Path(archive.extract(member, target))
                    if _is_inner_zip(member.filename):
                        pending.append((written.rename(folder.with_name(f".{len(pending)}")), written.with_suffix("")))
    except InvalidInputError:
        raise
    except RuntimeError as error:
        why = "it has a password" if "password" in str(error) else str(error)
        raise InvalidInputError(f"cannot be unpacked: {why}; unpack it and import the folder") from None
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError) as error:
        raise InvalidInputError(f"cannot be unpacked: {getattr(error, 'strerror', None) or error}") from None
    return unwanted


def _name(member: zipfile.ZipInfo) -> str:
    """Slack and macOS write names in UTF-8 without saying so, and some Windows programs write backslashes."""
    with suppress(UnicodeError):
        return member.filename.encode("cp437").decode().replace("\\", "/")
    return member.filename.replace("\\", "/")


def _is_inner_zip(name: str) -> bool:
    return name.casefold().endswith(".zip") and "__MACOSX" not in name
