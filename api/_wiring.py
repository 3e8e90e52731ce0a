"""The one place where the parts are put together."""

import os
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from pkgutil import resolve_name

from ebbtide._settings import Settings, folder_of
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
from ebbtide.events.errors import InvalidInputError, ModelError
from ebbtide.events.units import Clock
from ebbtide.recall.calibration import MULTILINGUAL
from ebbtide.recall.embedding import Embedder, GuardedEmbedder
from ebbtide.store.disk import DiskStore

_BUILT_IN = ("default", "english", "multilingual")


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


def _built_in(choice: str, settings: Settings, of_the_store: str) -> Embedder:
    """The default is English, unless the store has been given to the multilingual model."""
    if choice == "multilingual" or (choice, of_the_store) == ("default", MULTILINGUAL):
        return Multilingual(_model_folder(settings, "multilingual"))
    return MiniLM(_model_folder(settings))


def _provider(
    chosen: Embedder | str | None, settings: Settings, of_the_store: Callable[[], str]
) -> Callable[[], Embedder] | None:
    if chosen is None or chosen == "none":
        return None
    if isinstance(chosen, str):
        if chosen in _BUILT_IN:
            return lambda: _built_in(chosen, settings, of_the_store())
        if ":" not in chosen:
            raise InvalidInputError(
                f"embedder must be {', '.join(_BUILT_IN)}, none or module:attribute, not {limits.shown(chosen)}"
            )
        return lambda: _imported(chosen)
    _checked(chosen)
    return lambda: chosen


def _change_model(settings: Settings) -> Detector:
    from ebbtide.adapters.models import changes

    return changes.ChangeModel(_model_folder(settings, "changes") or changes.PUBLISHED.fetched())


def _workers(model: GuardedEmbedder, settings: Settings, embedder: object, judge: Judge | None) -> list[Worker]:
    limits.one_of(settings.detector, "detector", ("default", "model", "none"))
    workers: dict[str, Worker] = {rule.name: RuleWorker(rule) for rule in RULES}
    # Someone who brings an embedder, or wants none, has not asked for a download.
    if settings.detector == "model" or (settings.detector == "default" and embedder in _BUILT_IN):
        workers[DetectorWorker.name] = DetectorWorker(lambda: _change_model(settings))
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


def wire(
    folder: Path,
    settings: Settings,
    *,
    clock: Callable[[], datetime] | None,
    background: bool,
    embedder: Embedder | str | None,
    judge: Judge | None,
    read_only: bool,
    wait_for_model: bool,
) -> Runtime:
    now = _microseconds(clock)
    read_only = read_only or os.path.exists(folder / FOLLOWING_FILE)  # noqa: PTH110 - unlike Path's, it never raises
    embedder = settings.embedder if embedder == "default" else embedder
    provide = _provider(embedder, settings, lambda: runtime.store.state.meta.embedder)
    model = GuardedEmbedder(provide, patient=wait_for_model)
    if judge is None and settings.judge:
        from ebbtide.adapters.llm import judge_named

        judge = judge_named(settings.judge)
    workers = _workers(model, settings, embedder, judge)
    runtime: Runtime = Runtime(DiskStore(folder, now(), read_only=read_only), now, model, workers)
    if not read_only:
        runtime.find_followers = lambda: _followers(runtime, settings)
    try:
        runtime.follow_new()
    except BaseException:
        runtime.close()
        raise
    if not wait_for_model:
        model.start_warming()
    if background and not read_only:
        runtime.start_background()
    return runtime
