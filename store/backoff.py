"""Spaces out retries, waiting longer after each failure."""

import time


class Backoff:
    def __init__(self, first_seconds: float = 0.1, longest_seconds: float = 60) -> None:
        self._first = first_seconds
        self._longest = longest_seconds
        self._failures = 0
        self._until = 0.0
        self.problem: str | None = None  # the last failure, until something succeeds

    @property
    def ready(self) -> bool:
        return time.monotonic() >= self._until

    def failed(self, problem: str) -> bool:
        """Returns whether this is news, and so worth a warning."""
        self._until = time.monotonic() + min(self._first * 2 ** min(self._failures, 30), self._longest)
        self._failures += 1
        news, self.problem = problem != self.problem, problem
        return news

    def succeeded(self) -> None:
        self._failures, self._until, self.problem = 0, 0.0, None
