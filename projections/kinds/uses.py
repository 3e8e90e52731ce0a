"""Touches, repeats and recalls: the events that give a memory energy."""

from collections.abc import Iterable

from msgspec.structs import replace

from ebbtide.events import vocabulary as v
from ebbtide.events.base import Standing
from ebbtide.events.policy import EnergyPolicy
from ebbtide.events.units import ONE, fixed
from ebbtide.projections.energy import MAX_STRENGTH, counts_as_use, day_of, uses_of
from ebbtide.projections.kinds.base import MemoryKind, Sentence
from ebbtide.projections.kinds.context import Logged, Rerun, counted
from ebbtide.projections.outdating import later_versions
from ebbtide.projections.state import ARCHIVED, CURRENT, SHORT_TERM, Change, State

USED_HITS = 3

_USED, _NOTED = int(Change.USED), int(Change.NOTED)


def _use(state: State, row: int, at: int, touched: bool) -> None:
    m, table = state.memories, state.uses
    m.uses[row] = uses = m.uses[row] + 1
    if at > m.used_at[row]:
        m.used_at[row] = at
    if m.tier[row] == ARCHIVED:
        m.tier[row] = SHORT_TERM
    m.urgency[row] = m.dismissed[row] = m.dismissed_at[row] = 0
    entry = table.add()
    table.position[entry] = state.position
    table.at[entry] = at
    table.touched[entry] = touched
    table.uses[entry] = uses
    table.strength[entry] = m.strength[row]
    table.previous[entry] = m.last_use[row]
    m.last_use[row] = entry + 1
    state.note_change(row, _USED)


def _steps(policy: EnergyPolicy) -> list[int]:
    boost, unrelated = policy.boost_step, policy.unrelated_step
    return [fixed(step) for step in (0, boost, unrelated, boost + unrelated)]


class Touched(MemoryKind[v.Touched]):
    undo_first = (v.Merged, v.Consolidated)

    def fold(self, state: State, event: v.Touched, at: int, origin: str) -> None:
        if event.step:
            state.memories.strength[event.memory] += event.step
        _use(state, event.memory, at, True)

    def sentence(self, event: v.Touched, logged: Logged) -> Sentence:
        stronger = f", adding {event.step / ONE:g} to its strength" if event.step else ""
        return f"Touched {logged.ids(event.memory)}{stronger}", {"strength_step": event.step / ONE}

    def can_undo(self, state: State, event: v.Touched) -> bool:
        """Only as a part of the verdict that kept a fading memory."""
        return False

    def undone(self, event: v.Touched, logged: Logged) -> Iterable[Standing]:
        state, row = logged.state, event.memory
        earlier = (state.levels["memory"] == row) & (state.levels["position"] < logged.position)
        others = (use.at for use in uses_of(state, row) if use.position != logged.position)
        used_at = max([int(state.levels["used_at"][earlier][-1]), *others])
        yield replace(state.standing(row), uses=state.memories.uses[row] - 1, used_at=used_at)

    def rerun(self, event: v.Touched, run: Rerun) -> None:
        """The step is recorded as a number. Which of the policy's steps it was can be read from its size."""
        row, then = run.current(event.memory), _steps(run.original.state.policy_at(run.original.position)[1].energy)
        step = _steps(run.state.meta.policy.energy)[then.index(event.step)] if event.step in then else event.step
        run.emit(v.Touched(row, min(step, MAX_STRENGTH - run.state.memories.strength[row])))


class Repeated(MemoryKind[v.Repeated]):
    undo_first = None

    def fold(self, state: State, event: v.Repeated, at: int, origin: str) -> None:
        state.say_again(event.memory, event.at, state.position)
        if event.used:
            state.memories.counted_day[event.memory] = day_of(at)
            _use(state, event.memory, at, False)
        else:
            state.note_change(event.memory, _NOTED)

    def sentence(self, event: v.Repeated, logged: Logged) -> Sentence:
        return f"Saved {logged.ids(event.memory)} again{', which counts as a use' * event.used}", {"used": event.used}

    def rerun(self, event: v.Repeated, run: Rerun) -> None:
        row = run.current(event.memory)
        run.emit(v.Repeated(row, event.at, counts_as_use(run.state, row, run.now)))


def recalling(state: State, at: int, rows: Iterable[int]) -> v.Recalled | None:
    """The event for a recall that returned these memories, best first, unless none is current any more."""
    survivors = [state.survivor(row) for row in rows]
    hits = tuple(row for row in dict.fromkeys(survivors) if state.memories.status[row] == CURRENT)
    leading = (row for row in hits if row in survivors[:USED_HITS] and counts_as_use(state, row, at))
    # An outdated memory that came up beside what replaced it was not what the caller wanted.
    used = tuple(row for row in leading if set(hits).isdisjoint(later_versions(state, row, at)))
    return v.Recalled(at, hits, used) if hits else None


class Recalled(MemoryKind[v.Recalled]):
    undo_first = None

    def fold(self, state: State, event: v.Recalled, at: int, origin: str) -> None:
        for row in event.hits:
            state.memories.accesses[row] += 1
            if row in event.used:
                state.memories.counted_day[row] = day_of(event.at)
                _use(state, row, event.at, False)
            else:
                state.note_change(row, _NOTED)

    def sentence(self, event: v.Recalled, logged: Logged) -> Sentence:
        used = [logged.ids(row) for row in event.used if row in logged.rows]
        return f"A recall returned {counted(len(logged.rows))}; {len(used)} counted as used", {"used": used}

    def rerun(self, event: v.Recalled, run: Rerun) -> None:
        if again := recalling(run.state, event.at, filter(run.exists, event.hits)):
            run.emit(again)
