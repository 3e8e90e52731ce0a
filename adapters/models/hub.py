"""Fetches a model's files from Hugging Face, once, at a pinned revision."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ebbtide.events.errors import ModelError

_SLOW_SECONDS, _REACH_SECONDS = 4.0, 20.0
_REPORT_SECONDS = 5.0

logger = logging.getLogger("ebbtide")


class Published(NamedTuple):
    what: str  # what the model is for, in a sentence
    repository: str
    revision: str
    files: tuple[str, ...]  # the large one first
    megabytes: int
    without: str  # how to do without the download

    def cached(self) -> Path | None:
        """Its folder in Hugging Face's cache. Found by hand: importing the client would slow every start."""
        home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "huggingface"
        cache = Path(os.environ.get("HF_HUB_CACHE") or Path(home) / "hub").expanduser()
        folder = cache / f"models--{self.repository.replace('/', '--')}" / "snapshots" / self.revision
        return folder if all((folder / name).exists() for name in self.files) else None

    def fetched(self) -> Path:
        if folder := self.cached():
            return folder
        import huggingface_hub as hub

        try:
            self._reach(hub)
            logger.warning(
                "Fetching the %s %s (%d MB), once. %s.", self.what, self.repository, self.megabytes, self.without
            )
            options: dict[str, Any] = {"revision": self.revision, "tqdm_class": self._reporter(hub)}
            paths = [Path(hub.hf_hub_download(self.repository, name, **options)) for name in self.files]
        except Exception as error:
            raise ModelError(
                f"the model {self.repository} could not be fetched; this machine seems to be offline "
                f"({type(error).__name__}: {str(error)[:200]}). "
                "Set EBBTIDE_MODEL_DIR to a copy of it, or try again online"
            ) from error
        return paths[-1].parent

    @contextmanager
    def loading(self, folder: Path) -> Iterator[Path]:
        """Whatever goes wrong in reading its files from this folder becomes a ModelError that says what to do."""
        if missing := [name for name in self.files if not (folder / name).exists()]:
            raise ModelError(f"the {self.what}'s folder {folder} lacks {' and '.join(missing)}")
        try:
            yield folder
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(
                f"the {self.what} in {folder} does not load ({error}); delete it to fetch it again"
            ) from error

    def _reach(self, hub: Any) -> None:
        """The client retries for minutes, and a name lookup has no time-out, so first ask for one small thing, on a
        thread. A refusal is tried once more, and silence is waited out for a while."""
        url, reached = hub.hf_hub_url(self.repository, self.files[-1], revision=self.revision), Future[object]()

        def reach(tries: int = 2) -> None:
            try:
                reached.set_result(hub.get_hf_file_metadata(url, timeout=_REACH_SECONDS))
            except Exception as error:
                return reach(tries - 1) if tries > 1 else reached.set_exception(error)

        threading.Thread(target=reach, name="ebbtide-reach", daemon=True).start()
        if not wait([reached], _SLOW_SECONDS).done:
            logger.warning("The %s has to be fetched, and Hugging Face is slow to answer. Still trying.", self.what)
        reached.result(_REACH_SECONDS - _SLOW_SECONDS)

    def _reporter(self, hub: Any) -> type:
        """Progress goes to the log and not to a bar, so that it shows in a server too."""
        what, reported_at = self.what, time.monotonic()

        class Reporter(hub.utils.tqdm):  # type: ignore[misc]
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"disable": True})

            def update(self, size: int = 1) -> None:
                nonlocal reported_at
                self.n += size
                if self.total and time.monotonic() >= reported_at + _REPORT_SECONDS:
                    reported_at = time.monotonic()
                    logger.warning("Fetched %.0f of %.0f MB of the %s.", self.n / 1e6, self.total / 1e6, what)

        return Reporter
