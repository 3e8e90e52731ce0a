"""The file in which hooks leave a line for `ebbtide doctor`. It is outside the store, which may be what is wrong."""

import os
from datetime import datetime, timedelta
from pathlib import Path

from platformdirs import user_state_path

_MOST_BYTES = 100_000


def faults_file() -> Path:
    return user_state_path("ebbtide") / "hook-faults.log"


def note_fault(client: str, fault: str) -> None:
    file = faults_file()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if file.exists() and file.stat().st_size > _MOST_BYTES:
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[-50:]))
    line = " ".join(f"{datetime.now().astimezone().isoformat(timespec='seconds')} {client[:40]}: {fault[:500]}".split())
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as log:
        log.write(line.encode(errors="replace") + b"\n")


def recent_faults(days: int) -> list[str]:
    """Oldest first. Each line begins with its time."""
    file, since = faults_file(), (datetime.now().astimezone() - timedelta(days)).isoformat()
    return [line for line in file.read_text("utf-8", "replace").splitlines() if line >= since] if file.exists() else []
