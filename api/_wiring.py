"""The one place where the parts are put together."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ebbtide._settings import SETTINGS_FILE, Settings, folder_of, load_settings
from ebbtide.actors.detector import Detector, DetectorWorker
from ebbtide.actors.embedder import EmbedderWorker
from ebbtide.actors.judge import Judge, JudgeWorker
from ebbtide.actors.rules import RULES
from ebbtide.actors.runtime.followers import Follower
from ebbtide.actors.runtime.passes import RuleWorker
from ebbtide.actors.runtime.system import FOLLOWING_FILE, Runtime
from ebbtide.actors.runtime.worker import Worker
from ebbtide.adapters.models.minilm import MiniLM
from ebbtide.adapters.models.multilingual import Multilingual
from ebbtide.events import limits
from ebbtide.events.errors import InvalidInputError, ModelError, RefusedError, StoreError
from ebbtide.events.units import Clock
from ebbtide.projections.table import Array
from ebbtide.recall.calibration import MULTILINGUAL
from ebbtide.recall.embedding import Embedder, GuardedEmbedder
from ebbtide.store.disk import DiskStore
from ebbtide.store.folder import CACHE_FILE, COUNT_FILE

if TYPE_CHECKING:
    from ebbtide.adapters.mongodb.shared import SharedDatabase

_BUILT_IN = ("default", "english", "multilingual")
_T = TypeVar("_T")


class Common:
    """What the partitions in a process have in common: the models, and the connection to the server."""

    def __init__(self, shared: str | None, partitions: int, *, read_only: bool) -> None:
        self._models: dict[str, Any] = {}
        self._loading: dict[str, threading.Lock] = {}
        self._held = ExitStack()
        self.database: SharedDatabase | None = None
        if shared:
            from ebbtide.adapters.mongodb.address import Address

            address = Address(shared, "shared store")  # says what is missing before pymongo is imported
            from ebbtide.adapters.mongodb import shared as mongodb

            self.database = mongodb.SharedDatabase(address.uri, partitions, may_create=not read_only)
            self.database.hold()
            self._held.callback(self.database.release)

    def model(self, name: str, load: Callable[[], _T]) -> _T:
        with self._loading.setdefault(name, threading.Lock()):
            if name not in self._models:
                self._models[name] = load()
            return cast(_T, self._models[name])

    def check_count(self, *, required: bool) -> None:
        """Unless `required`, a server that cannot be reached now is asked at its first use."""
        if self.database:
            with suppress(*(() if required else (StoreError,))), self.database.request():
                pass

    def close(self) -> None:
        self._held.close()


def _microseconds(clock: Callable[[], datetime] | None) -> Clock:
    if clock is None:
        return lambda: time.time_ns() // 1000
    if not callable(clock):
        raise InvalidInputError("clock must be a function that returns a datetime")
    return lambda: limits.moment(clock(), "the clock's time")


def _checked(embedder: Embedder) -> Embedder:
    if not callable(getattr(embedder, "embed", None)):
        raise InvalidInputError('embedder must be "default", None, or an object with name, dimensions and embed()')
    limits.name(getattr(embedder, "name", None), "the embedder's name")
    limits.count(getattr(embedder, "dimensions", None), "the embedder's dimensions", least=1, most=65_536)
    return embedder


def _imported(name: str) -> Embedder:
    try:
        found = resolve_name(name)
        return _checked(found if hasattr(found, "embed") and not isinstance(found, type) else found())
    except Exception as error:
        raise ModelError(f"the embedder {name} could not be loaded ({error})") from error


def _model_folder(settings: Settings, name: str = "") -> Path | None:
    return folder_of(settings.model_dir, "model_dir") / name if settings.model_dir else None


def _built_in(choice: str, settings: Settings, common: Common, of_the_store: str) -> Embedder:
    """The default is English, unless the store has been given to the multilingual model."""
    if choice == "multilingual" or (choice, of_the_store) == ("default", MULTILINGUAL):
        return common.model("multilingual", lambda: Multilingual(_model_folder(settings, "multilingual")))
    return common.model("english", lambda: MiniLM(_model_folder(settings)))


def _provider(
    chosen: Embedder | str | None, settings: Settings, common: Common, of_the_store: Callable[[], str]
) -> Callable[[], Embedder] | None:
    if chosen is None or chosen == "none":
        return None
    if isinstance(chosen, str):
        if chosen in _BUILT_IN:
            return lambda: _built_in(chosen, settings, common, of_the_store())
        if ":" not in chosen:
            raise InvalidInputError(
                f"embedder must be {', '.join(_BUILT_IN)}, none or module:attribute, not {limits.shown(chosen)}"
            )
        return lambda: common.model(chosen, lambda: _imported(chosen))
    _checked(chosen)
    return lambda: chosen


def _change_model(settings: Settings) -> Detector:
    from ebbtide.adapters.models import changes

    return changes.ChangeModel(_model_folder(settings, "changes") or changes.PUBLISHED.fetched())


def _cross_encoded(settings: Settings, common: Common, query: str, texts: list[str]) -> Array:
    from ebbtide.adapters.models.reranker import CrossEncoder

    return common.model("reranker", lambda: CrossEncoder(_model_folder(settings, "reranker"))).scores(query, texts)


def _workers(
    model: GuardedEmbedder, settings: Settings, common: Common, embedder: object, judge: Judge | None
) -> list[Worker]:
    limits.one_of(settings.detector, "detector", ("default", "model", "none"))
    workers: dict[str, Worker] = {rule.name: RuleWorker(rule) for rule in RULES}
    # Someone who brings an embedder, or wants none, has not asked for a download.
    if settings.detector == "model" or (settings.detector == "default" and embedder in _BUILT_IN):
        workers[DetectorWorker.name] = DetectorWorker(lambda: common.model("changes", lambda: _change_model(settings)))
    merge, revise, *others = workers.values()  # the judge answers what those two ask, before the others build on it
    return [EmbedderWorker(model), merge, revise, *([JudgeWorker(judge)] if judge else []), *others]


def _followers(runtime: Runtime, settings: Settings) -> Iterator[Follower]:
    # A store notes its vault and its replica, so that an erase knows of them in a process that was not told.
    folder, known = runtime.store.folder, {following.follower.name for following in runtime.follower_threads}
    if "vault" not in known and (settings.vault or (folder / "vault.json").exists()):
        from ebbtide.adapters.vault.follower import Vault

        yield Vault(runtime, folder_of(settings.vault, "vault") if settings.vault else None)
    if "beads" not in known and settings.beads:
        from ebbtide.adapters.beads.follower import Beads

        yield Beads(runtime, folder_of(settings.beads, "beads"))
    if "replica" not in known and (settings.replica or (folder / "replica.json").exists()):
        from ebbtide.adapters.mongodb import follower_for

        yield follower_for(runtime, settings.replica)


def _store(folder: Path, now: int, common: Common, number: int, read_only: bool) -> DiskStore:
    # os.path.exists, unlike Path's, never raises.
    if os.path.exists(folder / COUNT_FILE):  # noqa: PTH110
        raise RefusedError(f"{folder} holds partitions; open it with Partitions.open, or `ebbtide serve --partitions`")
    if common.database:
        from ebbtide.adapters.mongodb.shared import MongoLog
        from ebbtide.store.shared.store import SharedStore

        return SharedStore(folder, MongoLog(common.database, number), now, read_only=read_only)
    if os.path.exists(folder / CACHE_FILE):  # noqa: PTH110
        raise RefusedError(
            f"{folder} is the cache of a shared store; give its URI in EBBTIDE_SHARED, --shared or {SETTINGS_FILE}"
        )
    return DiskStore(folder, now, read_only=read_only or os.path.exists(folder / FOLLOWING_FILE))  # noqa: PTH110


def open_runtime(
    folder: Path,
    *,
    clock: Callable[[], datetime] | None,
    background: bool,
    embedder: Embedder | str | None,
    judge: Judge | None,
    vault: str | os.PathLike[str] | None,
    replica: str | None,
    read_only: bool,
    wait_for_model: bool,
    detector: str | None,
    shared: str | None,
    partition: tuple[Common, int] | None = None,
) -> Runtime:
    """The arguments are those of `Memory.open`. A partition has its number's folder inside `folder`."""
    notes = None if vault is None else str(folder_of(vault, "vault"))
    detector = None if detector == "default" else "none" if detector is None else detector
    settings = load_settings(folder, vault=notes, replica=replica, detector=detector, shared=shared)
    background, read_only = limits.flag(background, "background"), limits.flag(read_only, "read_only")
    now, wait_for_model = _microseconds(clock), limits.flag(wait_for_model, "wait_for_model")
    embedder = settings.embedder if embedder == "default" else embedder
    common, number = partition or (Common(settings.shared, 0, read_only=read_only), 0)
    try:
        provide = _provider(embedder, settings, common, lambda: runtime.store.state.meta.embedder)
        model = GuardedEmbedder(provide, patient=wait_for_model)
        if judge is None and settings.judge:
            from ebbtide.adapters.llm import judge_named

            judge = judge_named(settings.judge)
        workers = _workers(model, settings, common, embedder, judge)
        store = _store(folder / str(number) if partition else folder, now(), common, number, read_only)
    finally:
        if not partition:
            common.close()  # the store has its own hold on the database
    runtime: Runtime = Runtime(store, now, model, partial(_cross_encoded, settings, common), workers)
    if not store.read_only:
        runtime.find_followers = lambda: _followers(runtime, settings)
    try:
        runtime.follow_new()
    except BaseException:
        runtime.close()
        raise
    if not wait_for_model:
        model.start_warming()
    if background and not store.read_only:
        runtime.start_background()
    return runtime
