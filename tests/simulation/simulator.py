"""Drives the real writer, folds and deciders through faults, and checks them against a simple model.

    cd tests && python -m simulation.simulator --seeds 10000 [--start 0] [--steps 40]

Two handles on one LMDB store stand for two processes. Messages wait in one mailbox, from which they arrive in any
order, in groups, twice, or into a commit that fails. Each actor's pass is a coroutine that stops before and after each
proposal, so passes interleave with each other and with callers. No thread runs, so a seed always gives the same run.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import lmdb
from greenlet import getcurrent, greenlet

from ebbtide import NotFoundError, RefusedError, StoreError
from ebbtide.actors.embedder import EmbedderWorker
from ebbtide.actors.rules import RULES
from ebbtide.actors.runtime.passes import RuleWorker
from ebbtide.actors.runtime.worker import PassContext, run_in_rounds
from ebbtide.audit.comparing import difference
from ebbtide.audit.verify import verify
from ebbtide.commands.editing import Forget, Relate, SetPolicy, Update
from ebbtide.commands.erasing import Erase
from ebbtide.commands.resolving import Resolve
from ebbtide.commands.saving import Remember
from ebbtide.commands.transaction import Command, Committer
from ebbtide.commands.undoing import Undo
from ebbtide.commands.using import Access, Touch
from ebbtide.events import vocabulary as v
from ebbtide.events.base import Verdict
from ebbtide.events.codec import kind_of
from ebbtide.events.units import to_datetime
from ebbtide.projections.digest import digest
from ebbtide.projections.ids import id_of, row_of
from ebbtide.projections.reviews import waiting
from ebbtide.projections.tiers import rows_at
from ebbtide.recall.embedding import GuardedEmbedder
from ebbtide.recall.filters import Filters
from ebbtide.recall.recaller import Recaller
from ebbtide.recall.records import record
from ebbtide.store.disk import DiskStore
from ebbtide.store.log import TransactionLostError, scan
from ebbtide.store.store import Store, replay

from simulation.model import DAY_US, Model, plain
from support import WordEmbedder

SCOPES = ("north", "north", "north", "south")
FACTS = ("the valve opens at 40 bar", "the valve opens at 45 bar", "the kiln fires on Mondays", "the van is green")
QUERIES = ("when does the valve open?", "what did ann say about the van?", "kiln", "")
START_US = 1_767_600_000 * 10**6


class Crash(Exception):
    pass


class Message(Command[object], frozen=True):
    """A command, the time at which its sender decided on it, and in its answer the positions that it logged."""

    command: Command
    sent_at: int

    def apply(self, txn):
        before = txn.state.position
        return self.command.apply(txn), before, txn.state.position


class FullDisk(Command[None], frozen=True):
    def apply(self, txn):
        raise TransactionLostError from lmdb.DiskError("No space left on device")


class QuickEmbedder(WordEmbedder):
    known = {}  # noqa: RUF012 - shared by all seeds

    def embed(self, texts):
        for text in set(texts).difference(self.known):
            (self.known[text],) = super().embed([text])
        return [self.known[text] for text in texts]


class Simulation:
    def __init__(self, seed, folder):
        self.random, self.folder, self.now = random.Random(seed), folder, START_US
        self.model, self.mailbox, self.digests, self.seen = Model(), [], {}, Counter()
        self.embedding = GuardedEmbedder(QuickEmbedder if seed % 3 else None)
        self.workers = [EmbedderWorker(self.embedding), *map(RuleWorker, RULES)]
        self.latest = self.now
        self.passes = {}  # by process and worker: those that are under way
        self.stores = [DiskStore(folder, self.now), DiskStore(folder, self.now)]

    def close(self):
        self.kill_passes(self.stores)
        for store in self.stores:
            store.close()

    @property
    def store(self):
        """Either process, caught up."""
        with self.random.choice(self.stores) as store:
            return store

    def run(self, steps):
        actions = {self.call: 12, self.deliver: 7, self.work: 14, self.compare_recall: 1}
        actions |= {self.settle: 0.5, self.jump: 3, self.restart: 0.7}
        for action in self.random.choices(list(actions), list(actions.values()), k=steps):
            action()
        self.kill_passes(self.stores)
        while self.mailbox:
            self.deliver()
        self.settle()
        self.check_the_end()

    # What happens

    def call(self):
        pick, state = self.random.choice, self.store.state
        fact = pick(FACTS)
        text, scope = pick((fact, fact.capitalize(), f"{fact}.")), pick(SCOPES)
        voice = {"author": pick((None, None, None, "ann")), "conversation": pick((None, "chat"))}
        commands = {"remember": (6, Remember(text, scope, tags=pick(((), ("yard",))), **voice))}
        if rows := list(self.model.notes):
            one, other = id_of(state, pick(rows)), id_of(state, pick(rows))
            commands |= {
                "supersede": (0.7, Remember(text, self.model.notes[row_of(state, one)].scope, supersedes=one)),
                "touch": (3, Touch(one)),
                "recall": (2, Access(self.now, (pick(rows),))),
                "edit": (1.5, pick((Update(one, text=text), Update(one, pinned=pick((True, False)))))),
                "expire": (0.5, Update(one, expires=pick(("", to_datetime(self.now + DAY_US))))),
                "forget": (0.7, Forget(one)),
                "erase": (0.6, Erase(one)),
                "erase scope": (0.1, Erase(pick(SCOPES), whole_scope=True)),
                "relate": (0.5 * (one != other), Relate(one, other, pick(("related", "feeds")))),
                "policy": (0.2, SetPolicy({"decay": {"archive_below": pick((0.02, 0.2))}})),
                "undo": (4, Undo(pick((*list(self.model.inverses)[-6:], self.random.randint(1, state.position))))),
            }
        if reviews := waiting(state):
            verdict = pick((Verdict.MERGE, Verdict.MERGE, Verdict.SUPERSEDE, Verdict.KEEP, Verdict.KEEP_OLDER))
            commands["resolve"] = (5, Resolve(f"r{pick(reviews)}", verdict))
        weights, choices = zip(*commands.values(), strict=True)
        self.mailbox.append(Message(self.random.choices(choices, weights)[0], self.now))

    def deliver(self):
        """Some of the waiting messages, in any order. One may be left to arrive again."""
        self.random.shuffle(self.mailbox)
        group = self.mailbox[: self.random.randint(1, 4)]
        if self.random.random() < 0.08:
            self.fail_to_commit(group)
        elif group:
            repeated = self.random.random() < 0.15
            self.seen["repeated message"] += repeated
            del self.mailbox[repeated : len(group)]
            self.commit(group)

    def fail_to_commit(self, group):
        store = self.store
        before = digest(store.state)
        outcomes = Committer(store, lambda: self.now, self.embedding).commit([*group, FullDisk()])
        assert all(isinstance(outcome, StoreError) for outcome in outcomes), outcomes
        with store:
            assert digest(store.state) == before, "a failed commit left a trace"
        self.seen["failed commit"] += 1

    def work(self):
        """Take a pass one step further, or begin one. Its actor may die with its proposal done, lost or late."""
        goes_on = self.passes and self.random.random() < 0.6
        store, worker = key = (
            self.random.choice(list(self.passes)) if goes_on else (self.store, self.random.choice(self.workers))
        )
        if key not in self.passes:
            self.passes[key] = greenlet(lambda: worker.run(PassContext(store, self.submit, lambda: self.now)))
        self.seen["interleaved pass"] += len(self.passes) > 1
        with suppress(Crash):
            self.passes[key].switch()
        if self.passes[key].dead:
            del self.passes[key]

    def submit(self, command):
        message, fate = Message(command, self.now), self.random.random()
        getcurrent().parent.switch()
        if 0.8 < fate < 0.93:
            self.mailbox.append(message)
        result = self.commit([message])[0] if fate < 0.85 else None
        if fate > 0.77:
            self.seen["actor crash"] += 1
            raise Crash
        getcurrent().parent.switch()
        return result

    def kill_passes(self, stores):
        for key in [key for key in self.passes if key[0] in stores]:
            self.passes.pop(key).throw()

    def settle(self):
        context = PassContext(
            self.store, lambda command: self.commit([Message(command, self.now)])[0], lambda: self.now
        )
        run_in_rounds(context, self.workers)

    def jump(self):
        days = self.random.choice((0.01, 1, 1, 5, 30, 200, -0.5, -40, -200))
        self.latest = max(self.latest, self.now)
        self.now = max(self.now + int(days * DAY_US), self.latest - 300 * DAY_US)  # the model knows no redating
        self.seen["clock back" if days < 0 else "clock forward"] += 1

    def restart(self):
        store = self.stores.pop(self.random.randrange(2))
        self.kill_passes([store])
        if self.random.random() < 0.6:
            store.publish_snapshot(after=0)
        store.close()
        self.stores.append(DiskStore(self.folder, self.now))
        self.seen["restart"] += 1

    def commit(self, group):
        store = self.random.choice(self.stores)
        outcomes = Committer(store, lambda: self.now, self.embedding).commit(group)
        for message, outcome in zip(group, outcomes, strict=True):
            if isinstance(outcome, Exception):
                self.expect_refusal(store, message.command, outcome)
            else:
                result, before, after = outcome
                self.follow_command(store, message.command, result, before, after)
                for position, event in scan(store.log, before, after):
                    self.follow_event(store, position, event.body, message.sent_at)
                    self.seen[kind_of(event.body)] += 1
                self.seen["stale proposal"] += isinstance(result, list) and None in result
        self.compare(self.store)
        return [outcome if isinstance(outcome, Exception) else outcome[0] for outcome in outcomes]

    # What the model makes of it

    def target(self, store, command):
        name = getattr(command, "id", None) or getattr(command, "supersedes", None)
        return name and self.model.survivor(row_of(store.state, name))

    def expect_refusal(self, store, command, error):
        if isinstance(command, Erase) and isinstance(error, NotFoundError):
            assert all(note.status == "erased" for note in self.model.notes.values() if note.scope == command.target)
            return
        if not isinstance(error, RefusedError) and "linked to itself" not in str(error):
            raise error
        if note := self.target(store, command):
            assert note.status != "current", f"{command} was refused: {error}"
        elif isinstance(command, Undo) and command.position in self.model.inverses:
            rows = rows_at(store.state, command.position)
            assert any(next(store.state.positions_of(row)) > command.position for row in rows), error
        else:
            assert isinstance(command, Undo | Resolve | Relate), f"{command} was refused: {error}"

    def follow_command(self, store, command, result, before, after):
        """A caller's effects are predicted from the command alone."""
        model, note = self.model, self.target(store, command)
        if note and note.status == "superseded" and isinstance(command, Remember):
            standing = model.survivor(note.successor.row)
            assert result.repeat and row_of(store.state, result.id) == standing.row, f"{command} is no retry"
        else:
            assert not note or note.status == "current" or isinstance(command, Forget), f"{command} was accepted"
        match command:
            case Remember() if result.repeat:
                same = model.notes[row_of(store.state, result.id)]
                assert (same.status, same.scope) == ("current", command.scope)
                assert set(plain(command.text).split()) <= set(plain(same.text).split())
                model.use_once_a_day(same, self.now)
            case Remember():
                voice = command.author, command.conversation
                assert note or (command.scope, command.text, voice) not in [
                    (each.scope, each.text, each.voice) for each in model.current()
                ]
                new = model.add(row_of(store.state, result.id), command.scope, command.text, self.now, voice)
                model.inverses[store.state.memories.born[new.row]] = lambda: model.change(
                    self.undoing_at, new, status="forgotten"
                )
                if note:
                    model.change(after, note, status="superseded", successor=new)
            case Touch():
                model.use(note, self.now)
            case Access() if (hit := model.survivor(command.rows[0])).status == "current":
                model.use_once_a_day(hit, command.at)
            case Update():
                wanted = command.text or note.text, note.pinned if command.pinned is None else command.pinned
                if wanted != (note.text, note.pinned):
                    model.edit(after, note, *wanted)
            case Forget() if note.status in ("current", "superseded"):
                model.change(after, note, status="forgotten")
            case Erase(whole_scope=True):
                model.erase(each for each in model.notes.values() if each.scope == command.target)
            case Erase():
                model.erase([model.notes[row_of(store.state, command.target)]])
            case SetPolicy():
                model.archive_below = command.changes["decay"]["archive_below"]
            case Undo():
                self.undoing_at = after  # taking back a save can itself be taken back
                model.inverses.pop(command.position, lambda: None)()

    def follow_event(self, store, position, body, sent_at):
        """Decisions cannot be predicted, so each is tested against the model and then applied to it."""
        model, notes = self.model, self.model.notes
        match body:
            case v.Archived():
                model.archive(position, notes[body.memory], sent_at)
            case v.Promoted():
                model.promote(position, notes[body.memory])
            case v.TimeCorrected():
                note = notes[body.memory]
                assert body.used_at == body.before.used_at, "the clock never goes back a year here"
                if body.tier != body.before.tier:
                    assert model.energy(note, sent_at) > model.archive_below - 1e-6, f"{note} has no energy"
                model.correct(position, note, body.tier.name.lower())
            case v.Merged():
                model.merge(position, notes[body.memory], notes[body.twin], lambda n: self.tier_after_undo(position, n))
            case v.Consolidated():
                sources = [notes[row] for row in body.sources]
                content = store.content_at(body.memory, position)
                text = content.text if content else " ".join(source.text for source in sources)
                voice = (content.author, content.conversation) if content else None
                model.consolidate(position, model.add(body.memory, sources[0].scope, text, self.now, voice), sources)
            case v.Superseded() if position not in model.inverses:
                model.change(position, notes[body.memory], status="superseded", successor=notes[body.by])
            case v.Edited() if position not in model.inverses:  # a repeat brought a new tag
                note = notes[body.memory]
                model.edit(position, note, note.text, note.pinned)
            case v.ExpirySet():
                model.lift_vetoes(notes[body.memory])
            case v.Undone():  # the undo of a verdict takes back its effect too
                model.inverses.pop(body.target, lambda: None)()
            case v.Linked():
                assert {notes[link.other].scope for link in body.links} == {notes[body.memory].scope}
            case v.Clustered():
                assert len({notes[row].scope for row in body.members}) == 1

    def tier_after_undo(self, position, note):
        """The one thing that the model takes from the store: it keeps no history of tiers."""
        store = self.store
        undo = store.state.meta.undone[position]
        ((_, event),) = scan(store.log, undo - 1, undo)
        return next(to.tier for to in event.body.standings if to.memory == note.row).name.lower()

    def compare(self, store):
        self.digests[store.state.position] = digest(store.state) if self.random.random() < 0.2 else None
        assert len(self.model.notes) == store.state.memories.size - store.state.sealed_scopes.size
        for row, note in self.model.notes.items():
            found = record(store, row, self.now)
            assert (found.text, found.status) == (note.text, note.status), (found, note)
            assert found.scope == note.scope or (note.status, found.scope) == ("erased", "")
            assert store.state.survivor(row) == self.model.survivor(row).row
            assert store.keys.is_erased(row) == (note.status == "erased")
            if note.status == "current":
                expected = note.tier, note.pinned, self.model.uses(note)
                assert (found.tier, found.pinned, found.uses) == expected, (found, note)
                assert abs(found.energy - self.model.energy(note, self.now)) < 1e-9, (found, note)

    def compare_recall(self):
        """A process that has been running answers as one that has just rebuilt everything from the log."""
        live, query, scope = self.store, self.random.choice(QUERIES), self.random.choice(SCOPES)
        with Store(live.log, live.keys) as rebuilt, live:
            hits = [
                Recaller(each, self.embedding).recall(query, (scope,), Filters(), 10, self.now, exact=False)[0]
                for each in (live, rebuilt)
            ]
            assert hits[0] == hits[1], f"recall differs after a rebuild: {hits}"
            assert difference(live.projections(), rebuilt.projections()) is None
        self.seen["recall with hits"] += bool(hits[0])

    def check_the_end(self):
        model, store = self.model, self.store
        position = store.state.position
        self.settle()
        expires = self.store.state.memories.expires
        assert self.store.state.position == position, "an idle pass appended something"
        for note in model.current():
            assert not note.pinned or note.tier == "long_term" or model.is_vetoed("promote", note), note
            if note.tier == "short_term" and not note.pinned and not model.is_vetoed("archive", note):
                assert model.energy(note, self.now) > model.archive_below - 1e-6, f"{note} was not archived"
            for other in model.current():
                twins = other.row < note.row and (other.scope, other.voice) == (note.scope, note.voice)
                twins = twins and expires[other.row] == expires[note.row] and plain(other.text) == plain(note.text)
                # A veto also keeps apart whatever its two memories have been merged into.
                excused = all(model.ever_unmerged & {each.row for each in model.family(end)} for end in (note, other))
                assert not twins or excused, f"{note} and {other} were not merged"
        found = verify(store, None, None)
        assert found.ok, found.problems
        fresh = Store(store.log, store.keys)
        for past, recorded in sorted(self.digests.items()):
            if recorded:
                replay(store.log, fresh.state, past)
                assert digest(fresh.state) == recorded, f"the digest of position {past} changed"
        self.compare_recall()


def simulate(seed, steps=40, afterwards=None):
    """Run one seed, and return how often each kind of thing happened."""
    # In memory where the system offers that: syncing is the crash tests' subject, and would be most of the time.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        simulation = Simulation(seed, Path(folder))
        try:
            simulation.run(steps)
            if afterwards:
                afterwards(simulation)
        except Exception as error:
            error.add_note(
                f"Seed {seed} failed. In tests/, run "
                f"python -m simulation.simulator --start {seed} --seeds 1 --steps {steps}"
            )
            raise
        finally:
            simulation.close()
    return simulation.seen


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("--seeds", 100), ("--start", 0), ("--steps", 40)):
        parser.add_argument(name, type=int, default=default)
    options, began, seen = parser.parse_args(), time.perf_counter(), Counter()
    for seed in range(options.start, options.start + options.seeds):
        seen += simulate(seed, options.steps)
    print(f"{options.seeds:,} seeds from {options.start} passed in {time.perf_counter() - began:.1f} s")
    print(", ".join(f"{count:,} {what}" for what, count in seen.most_common()))


if __name__ == "__main__":
    main()
