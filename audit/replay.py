"""Rebuilds the state from the first event on, so that it can be compared with the live state."""

import time

from msgspec import Struct

from ebbtide.events import codec
from ebbtide.projections.digest import digested
from ebbtide.projections.fold import fold
from ebbtide.projections.state import QuickState, State
from ebbtide.projections.tiers import places_of, tally
from ebbtide.store.log import pages
from ebbtide.store.store import Store, replay


class Replay(Struct, frozen=True, kw_only=True):
    """The state that the log alone gives. `live_digest` and `matches` are None short of the last position."""

    position: int
    digest: str | None  # None after a quick replay
    tiers: dict[str, int]  # current memories by tier, and the others by status
    events: int
    seconds: float
    live_digest: str | None
    matches: bool | None


def replayed(store: Store, to: int | None, *, quick: bool) -> Replay:
    with store:
        position = store.state.position if to is None else to
        live = digested(store.state) if position == store.state.position and not quick else None
    state, began = QuickState() if quick else State(), time.perf_counter()
    if quick:
        for page in pages(store.log, 0, position):
            fold(state, list(codec.unpack_all(state.position + 1, page)))
    else:
        replay(store.log, state, position)
    seconds, m, rebuilt = time.perf_counter() - began, state.memories, None if quick else digested(state)
    found = live_digest = rebuilt.hashed() if rebuilt else None
    if not (live and rebuilt and live.equals(rebuilt)):
        live_digest = live.hashed() if live else None
    return Replay(
        position=state.position,
        digest=found,
        tiers=tally(places_of(m["status"], m["tier"])[m["born"] > 0]),
        events=state.position,
        seconds=seconds,
        live_digest=live_digest,
        matches=None if live is None else found == live_digest,
    )
