"""The interface of a follower, such as the MongoDB replica, that can search for similar decisions."""

from typing import NamedTuple, Protocol, runtime_checkable

from ebbtide.projections.table import Array


class Nearest(NamedTuple):
    answered_by: str
    similarities: dict[str, float]  # cosines, by the debate's id
    position: int  # the server knows nothing of the log after this


@runtime_checkable
class Searching(Protocol):
    def nearest(self, scope: str, embedder: str, vector: Array, limit: int) -> Nearest:
        """Answers or raises an EbbtideError, either of them soon."""
