"""`Memory`: the front of the library."""

from __future__ import annotations

import builtins
import os
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pykka

from ebbtide._reader import Reader
from ebbtide._settings import folder_of, read_toml, store_folder
from ebbtide._tasks import Tasks
from ebbtide._wiring import open_runtime
from ebbtide.actors.custom import Decider, custom_rule
from ebbtide.actors.judge import Judge
from ebbtide.actors.runtime.passes import RuleWorker
from ebbtide.actors.runtime.system import Runtime
from ebbtide.audit.events import Event
from ebbtide.audit.past import Past, locate
from ebbtide.commands.drafts import Arguments, drafted, drafts_of
from ebbtide.commands.editing import Forget, Relate, SetPolicy, Update
from ebbtide.commands.embedding import ChooseEmbedder
from ebbtide.commands.erasing import Erase
from ebbtide.commands.resolving import Resolve
from ebbtide.commands.saving import Save, Saved
from ebbtide.commands.transaction import Changed
from ebbtide.commands.undoing import Undo
from ebbtide.commands.using import Access, Touch
from ebbtide.events import limits
from ebbtide.events.base import Question, Verdict
from ebbtide.events.errors import InvalidInputError
from ebbtide.events.lazy import LazyModule
from ebbtide.events.policy import Policy
from ebbtide.events.units import Progress
from ebbtide.projections.ids import row_of
from ebbtide.recall.embedding import Embedder
from ebbtide.recall.recaller import Hits, Recaller
from ebbtide.store.store import Store

if TYPE_CHECKING:
    from ebbtide import _erasure, _reports
    from ebbtide.audit import backup as backups
    from ebbtide.audit import history as histories
    from ebbtide.audit import replay as replays
    from ebbtide.audit import trends, whatif
    from ebbtide.audit import verify as verification
    from ebbtide.decisions import Decisions
    from ebbtide.recall import reviews as review_queue
else:  # a command that only saves or recalls starts sooner without these
    _erasure, _reports = LazyModule("ebbtide._erasure"), LazyModule("ebbtide._reports")
    backups, histories = LazyModule("ebbtide.audit.backup"), LazyModule("ebbtide.audit.history")
    replays, verification = LazyModule("ebbtide.audit.replay"), LazyModule("ebbtide.audit.verify")
    trends, whatif = LazyModule("ebbtide.audit.trends"), LazyModule("ebbtide.audit.whatif")
    review_queue = LazyModule("ebbtide.recall.reviews")

_SAVE_BATCH = 2048
_MOST_POINTS = 1000


class _SharedRecaller(Recaller):
    def recall(self, *arguments: Any, **options: Any) -> tuple[Hits, tuple[int, ...]]:
        stale = self._store.await_fresh()  # asked first: a cache that is fresh afterwards may not have been before
        hits, rows = super().recall(*arguments, **options)
        hits.notice = " ".join(filter(None, (stale, hits.notice))) or None
        return hits, rows


class Memory(Reader):
    """A store that is open for reading and writing. Use it in a `with` block, or call `close`.

    Every call is thread-safe, and a change is on disk when its call returns. Any number of processes may open one
    store, but do not carry an open one across `fork()`. Times are datetimes, and one without a zone is local. A
    `progress` function is called with the name of the work, the amount done and the total.
    """

    def __init__(self, runtime: Runtime) -> None:
        """Use `Memory.open`."""
        if not isinstance(runtime, Runtime):
            raise InvalidInputError("open a store with Memory.open(path)")
        super().__init__(runtime.store, runtime.clock, runtime.model, runtime.priority, runtime.reranker)
        self._runtime = runtime
        self._past = Past(runtime.store)
        if runtime.store.is_shared:
            self._recaller = _SharedRecaller(runtime.store, runtime.model)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        clock: Callable[[], datetime] | None = None,
        background: bool = True,
        embedder: Embedder | str | None = "default",
        judge: Judge | None = None,
        vault: str | os.PathLike[str] | None = None,
        replica: str | None = None,
        read_only: bool = False,
        wait_for_model: bool = True,
        detector: str | None = "default",
        shared: str | None = None,
    ) -> Self:
        """Open the store in `path`, else in $EBBTIDE_STORE, else in the user's data folder. Create it if need be.

        `clock` is a function that returns the time. With `background=False`, the actors work only inside `consolidate`
        and `settle`. With `read_only`, nothing is written, not even the accesses of a recall.

        `embedder` is "default", "english", "multilingual", an `Embedder` of your own, or None to recall by keyword
        only. With `wait_for_model=False`, recall goes by keyword until the model has loaded. `detector` is "model" to
        run the change model, and None or "none" to do without. By default it runs with a built-in embedder.

        `judge` answers reviews for you. `vault` is a folder for Markdown notes. `replica` is the URI of a MongoDB
        database that gets a copy of the log. `shared` is the URI of one that holds the log itself, for several machines
        to write; the folder is then only a cache.
        """
        runtime = open_runtime(
            store_folder(path),
            clock=clock,
            background=background,
            embedder=embedder,
            judge=judge,
            vault=vault,
            replica=replica,
            read_only=read_only,
            wait_for_model=wait_for_model,
            detector=detector,
            shared=shared,
        )
        return cls(runtime)

    def close(self) -> None:
        """Log what is pending, stop the actors and release the store. It also happens at exit."""
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _flushed(self) -> Store:
        self._runtime.flush()
        return self._store

    def _before_recall(self, scopes: tuple[str, ...]) -> None:
        self._runtime.attend_to_fresh_saves(scopes)

    def _after_recall(self, at: int, rows: tuple[int, ...]) -> None:
        self._runtime.record_access(Access(at, rows))

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self._runtime.store.folder

    @property
    def read_only(self) -> bool:
        """True if it was opened so, or if it is a copy that follows a replica."""
        return self._runtime.store.read_only

    @property
    def stale(self) -> str | None:
        """Why reads may lack other machines' writes and erasures, or None. A local store is never stale."""
        return self._store.await_fresh()

    def catch_up(self) -> int:
        """Wait until reads have every write that any machine had finished by now, and return the position."""
        self._runtime.catch_up()
        return self.position

    @property
    def tasks(self) -> Tasks:
        """The to-do list."""
        return Tasks(self._runtime)

    @cached_property
    def decisions(self) -> Decisions:
        """The ledger of debates, decisions and agents' ratings."""
        from ebbtide.decisions import Decisions

        return Decisions(self._runtime)

    # Saving and changing

    def remember(
        self,
        text: str,
        *,
        scope: str = "default",
        tags: Iterable[str] = (),
        context: str | None = None,
        importance: float = 0.5,
        metadata: Mapping[str, Any] | None = None,
        entities: Iterable[str] = (),
        source: str | None = None,
        author: str | None = None,
        conversation: str | int | None = None,
        at: datetime | None = None,
        supersedes: str | None = None,
        key: str | None = None,
        pinned: bool = False,
        expires: datetime | None = None,
    ) -> Saved:
        """Save a memory. An exact repeat returns the first id, so a save is safe to retry.

        `at` is the time that the memory is about, by default now. `supersedes` is the id of a memory that this one
        retires. A `key` is your own name for the memory, and saving under it again replaces the text. A `pinned` memory
        becomes long-term and is never archived. From the time `expires`, recall and the brief leave it out. If you give
        no `entities`, names are extracted from the text.
        """
        labels = tags, context, importance, metadata, entities, source, author, conversation
        self._runtime.expect_a_call()
        draft = drafted(Arguments(text, scope, *labels, at, supersedes, key, pinned, expires=expires))
        return self._runtime.call(Save([draft]))[0]

    def remember_many(self, items: Iterable[Mapping[str, Any]]) -> builtins.list[Saved]:
        """Save dicts of `remember`'s arguments. All are checked first, and then committed in batches of 2,048.

        An item that comes from another store may carry `restore`: a dict of its `uses`, `accesses`, `last_used`,
        `repeated`, `strength`, `tier`, `status` and `dated` (false if `at` was only its time of saving). Saving such an
        item again is not a use.
        """
        drafts = drafts_of(items)
        if any(draft.supersedes for draft in drafts):
            self._runtime.store.sync()
        with self._store as store:
            for draft in drafts:
                if draft.supersedes:
                    row_of(store.state, draft.supersedes)
        batches = (drafts[start : start + _SAVE_BATCH] for start in range(0, len(drafts), _SAVE_BATCH))
        return [saved for batch in batches for saved in self._runtime.call(Save(batch))]

    def touch(self, id: str, *, boost: bool = False, tags: Iterable[str] = ()) -> Changed:
        """Count a use. `boost` adds strength, and so does use under `tags` unlike the memory's own."""
        return self._runtime.call(Touch(id, boost, limits.labels(tags, "tags")))

    def update(
        self,
        id: str,
        *,
        text: str | None = None,
        tags: Iterable[str] | None = None,
        importance: float | None = None,
        pinned: bool | None = None,
        context: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        entities: Iterable[str] | None = None,
        source: str | None = None,
        at: datetime | None = None,
        expires: datetime | Literal[""] | None = None,
    ) -> Changed:
        """Make a new version with these fields replaced. An empty string clears `context`, `source` or `expires`."""
        tags = None if tags is None else limits.labels(tags, "tags")
        entities = None if entities is None else limits.labels(entities, "entities")
        return self._runtime.call(
            Update(id, text, tags, importance, pinned, context, metadata, entities, source, at, expires)
        )

    def relate(self, source: str, target: str, type: str = "related", *, strength: float = 1.0) -> Changed:
        """Link two memories of one scope, with a type of your choosing."""
        return self._runtime.call(Relate(source, target, type, strength))

    def forget(self, id: str) -> Changed:
        """Hide a memory from recall and lists. `undo` brings it back; only `erase` destroys."""
        return self._runtime.call(Forget(id))

    def erase(self, id: str, *, preview: bool = False) -> _erasure.Erasure:
        """Destroy a memory for good, with its versions, the memories merged with it and the texts made from it.

        It also takes the id of a task or a debate. With `preview`, it only reports what would go.
        """
        return _erasure.erase(self._runtime, Erase(id), limits.flag(preview, "preview"))

    def erase_scope(self, scope: str, *, preview: bool = False) -> _erasure.Erasure:
        """Destroy everything in one scope for good, and the scope's name too."""
        return _erasure.erase(self._runtime, Erase(scope, whole_scope=True), limits.flag(preview, "preview"))

    # The actors

    def settle(self, *, progress: Progress | None = None) -> None:
        """Return once everything so far is logged, embedded and indexed.

        If the embedder fails, or another process is stuck in a write, that is a warning, and `stats().backlog`
        shows what is left.
        """
        runtime = self._runtime
        if runtime.model.exists and not runtime.model.ready:
            runtime.model.warm_up()
        if not runtime.store.read_only:
            runtime.embed_waiting(progress)
        with self._store as store:
            store.index()
        runtime.await_followers(patient=False)

    def reembed(self, *, progress: Progress | None = None) -> None:
        """Make this process's embedder the store's, and embed everything that lacks its vectors."""
        model = self._runtime.model
        model.embed(["ready"])  # the old vectors are not given up for a model that does not work
        self._runtime.call(ChooseEmbedder(model.embedder().name, int(model.embedder().dimensions)))
        self.settle(progress=progress)

    def consolidate(
        self,
        dry_run: bool = False,
        *,
        scope: str | None = None,
        actors: str | Iterable[str] | None = None,
        context: str | None = None,
        progress: Progress | None = None,
        revise_seconds: float | None = None,
    ) -> _reports.Report:
        """Run the actors, or those named in `actors`, until they have nothing left to decide.

        A dry run works on a copy of the state, and does not ask the judge. `context` narrows the report's recurring
        tags and most important memories. `revise_seconds` limits the time for the change model, and what it has not
        looked at stays in its backlog.
        """
        runtime = self._runtime
        runtime.flush()
        passes = runtime.context(scope=None if scope is None else limits.name(scope, "scope"), progress=progress)
        if revise_seconds is not None:
            passes.deadline = time.monotonic() + limits.number(revise_seconds, "revise_seconds", 10**9)
        context, dry_run = limits.optional(context, "context", limits.MAX_NOTE), limits.flag(dry_run, "dry_run")
        report = _reports.consolidate(runtime, runtime.workers(actors), passes, context, dry_run)
        runtime.await_followers()
        return report

    def reviews(
        self, scope: str | None = None, *, kind: str | None = None, limit: int | None = None
    ) -> builtins.list[review_queue.Review]:
        """The questions that wait for a verdict, the most valuable first, and then the fading memories."""
        question = None if kind is None else limits.choice(kind, "kind", Question)
        most = None if limit is None else limits.count(limit, "limit")
        with self._priority, self._flushed() as store:
            return review_queue.reviews(store, _reports.scope_mask(store.state, scope), question, most, self._clock())

    def resolve(self, review_id: str, verdict: str) -> Changed:
        """Answer a review with one of its verdicts: merge, supersede, keep_older, keep, dismiss or accept."""
        return self._runtime.call(Resolve(review_id, limits.choice(verdict, "verdict", Verdict)))

    def set_policy(self, changes: Policy | Mapping[str, Any] | str | os.PathLike[str]) -> int:
        """Change the policy in force by a dict of sections or a TOML file, and return the position."""
        if isinstance(changes, str | os.PathLike):
            changes = read_toml(Path(changes))
        return self._runtime.call(SetPolicy(changes))

    def add_actor(self, decider: Decider) -> None:
        """Run a decider of your own beside the built-in ones, for as long as this store is open."""
        self._runtime.add(RuleWorker(custom_rule(decider)))

    @property
    def writer(self) -> pykka.ActorRef[Any]:
        """The writer actor. It takes the commands in `ebbtide.messages` by `ask` or `tell`."""
        return self._runtime.writer

    def stats(self, scope: str | None = None) -> _reports.Stats:
        """Counts, each actor's backlog, and whatever is failing."""
        with self._priority, self._flushed():
            return _reports.stats(self._runtime, scope)

    # The log

    def events(
        self,
        after: int = 0,
        *,
        before: int | None = None,
        scope: str | None = None,
        id: str | None = None,
        kind: str | Iterable[str] | None = None,
        origin: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> builtins.list[Event]:
        """The events after a position that match every filter given. Page with `after` and `limit`."""
        wanted = histories.Selection(
            None if scope is None else limits.name(scope, "scope"),
            id,
            histories.kinds_named(kind),
            limits.optional(origin, "origin"),
            None if since is None else limits.moment(since, "since"),
            None if until is None else limits.moment(until, "until"),
            None if before is None else limits.count(before, "before"),
        )
        found = histories.select(self._flushed(), limits.count(after, "after"), wanted, newest_first=newest_first)
        return builtins.list(islice(found, None if limit is None else limits.count(limit, "limit")))

    def subscribe(self, callback: Callable[[Event], object], *, after: int | None = None) -> Callable[[], None]:
        """Call `callback` with each event from now on, or after a position, whichever process wrote it.

        The calls come in order, on a thread of their own. `settle` and `close` wait up to three seconds for them.
        Returns the function that ends the subscription.
        """
        if not callable(callback):
            raise InvalidInputError("subscribe needs a function that takes an event")
        start = self.position if after is None else limits.count(after, "after")
        following = self._runtime.follow(histories.Subscription(self._store, callback, start))
        return lambda: self._runtime.unfollow(following)

    def history(self, id: str) -> builtins.list[Event]:
        """The life of a memory and of whatever was merged with it, oldest event first."""
        with self._priority:
            return histories.history(self._flushed(), id)

    def as_of(self, point: int | datetime) -> Reader:
        """The store as it was at a position or a time. What has been erased since is erased there too."""
        with self._flushed() as store:
            position, at = locate(store.state, point)
        return Reader(self._past.at(position), lambda: at, self._runtime.model, self._priority, self._reranker)

    def undo(self, position: int) -> Changed:
        """Take back the event at a position by a new one. Later uses are kept, and the actors do not redo it."""
        return self._runtime.call(Undo(position))

    def replay(self, to: int | datetime | None = None, *, quick: bool = False) -> replays.Replay:
        """Rebuild the state from the log alone, to its end or to a position or time. The store does not change.

        A `quick` replay rebuilds only tiers and energy, with no digest and no check of the hash chain.
        """
        with self._flushed() as store:
            position = None if to is None else locate(store.state, to)[0]
        return replays.replayed(store, position, quick=limits.flag(quick, "quick"))

    def timeline(self, *, scope: str | None = None, points: int = 60) -> builtins.list[trends.Moment]:
        """The size of each tier at up to `points` evenly spaced positions, ending with the last."""
        most = limits.count(points, "points", least=1, most=_MOST_POINTS)
        with self._priority, self._flushed() as store:
            return trends.timeline(store.state, _reports.scope_mask(store.state, scope), most)

    def diff(
        self, start: int | datetime, end: int | datetime | None = None, *, scope: str | None = None
    ) -> builtins.list[trends.Move]:
        """The memories whose tier or status differs between two positions or times. `end` defaults to now."""
        with self._priority, self._flushed() as store:
            state = store.state
            last = state.position if end is None else locate(state, end)[0]
            return trends.diff(store, _reports.scope_mask(state, scope), locate(state, start)[0], last)

    def energy_curve(self, id: str, *, points: int = 120, days_ahead: float = 30) -> trends.EnergyCurve:
        """A memory's energy from its first save until `days_ahead` from now, and the times of its uses."""
        most = limits.count(points, "points", least=2, most=_MOST_POINTS)
        days = limits.number(days_ahead, "days_ahead", 36_500)
        with self._priority, self._flushed() as store:
            row = store.state.survivor(row_of(store.state, id))
            return trends.energy_curve(store, row, self._clock(), most, days)

    def verify(self, head: str | None = None, *, progress: Progress | None = None) -> verification.Verification:
        """Check the chain, seals, keys, snapshot and every decision. An earlier `head` must still be in the log."""
        earlier = verification.parsed_head(head)
        self._runtime.flush()
        return verification.verify(self._runtime.store, earlier, limits.callback(progress, "progress"))

    def what_if(
        self,
        policy: Policy | Mapping[str, Any] | str | os.PathLike[str],
        *,
        until: datetime | None = None,
        progress: Progress | None = None,
    ) -> whatif.WhatIf:
        """Run the callers' events again under a changed policy, given as to `set_policy`. The store is untouched.

        The run ends at the time of the last event, or at a later time `until`.
        """
        changes = read_toml(Path(policy)) if isinstance(policy, str | os.PathLike) else policy
        end = None if until is None else limits.moment(until, "until")
        return whatif.what_if(self._flushed(), changes, end, limits.callback(progress, "progress"))

    def backup(self, folder: str | os.PathLike[str], *, progress: Progress | None = None) -> backups.Backup:
        """Copy the store, while it is in use, to a new or empty folder that then opens as a store."""
        target = folder_of(folder, "the backup")
        self._runtime.flush()
        return backups.backup(self._runtime.store, target, limits.callback(progress, "progress"))
