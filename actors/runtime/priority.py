"""Reading comes first."""

import threading

_LONGEST_WAIT_SECONDS = 0.05  # so that a caller who never rests cannot starve the actors


class ReadPriority:
    """Callers work inside `with priority:`, and background threads call `pause` between small slices.

    They must block, not yield: a runnable thread takes the interpreter at each numpy or LMDB call of the
    caller's, and keeps it for milliseconds.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._callers = 0

    def __enter__(self) -> None:
        with self._changed:
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._callers -= 1
            if not self._callers:
                self._changed.notify_all()

    def pause(self) -> None:
        if self._callers:
            with self._changed:
                self._changed.wait_for(lambda: not self._callers, _LONGEST_WAIT_SECONDS)
