"""Makes background threads wait while a caller is at work."""

import time
from threading import get_ident

_LONGEST_WAIT_SECONDS = 0.05  # so that a caller who never rests cannot starve the actors
_LONGEST_CALL_SECONDS = 5.0
_NAP_SECONDS = 0.0003


class ReadPriority:
    """Callers work inside `with priority:`, and background threads call `pause` between small slices.

    They must sleep, not yield: a runnable thread takes the interpreter at each numpy or LMDB call of the caller's,
    and keeps it for milliseconds. There is no lock here for Ctrl-C to leave held, and a call that it cut off lapses.
    """

    def __init__(self) -> None:
        self._callers: dict[int, float] = {}  # when each thread's call began

    def __enter__(self) -> None:
        self._callers[get_ident()] = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._callers.pop(get_ident(), None)

    def pause(self) -> None:
        began = time.monotonic()
        while self._callers and time.monotonic() < began + _LONGEST_WAIT_SECONDS:
            if max(self._callers.copy().values(), default=began) < began - _LONGEST_CALL_SECONDS:
                return
            time.sleep(_NAP_SECONDS)
