"""Every error that Ebbtide raises on purpose."""

_ENDS = 600


class EbbtideError(Exception):
    """Base of all deliberate errors. The message names the cause and what to do."""

    def __init__(self, message: object = "", *more: object) -> None:
        """A message may quote what it refuses, so the middle of a very long one is left out."""
        if isinstance(message, str) and len(message) > 2 * _ENDS:
            message = f"{message[:_ENDS]}… ({len(message) - 2 * _ENDS:,} more characters) …{message[-_ENDS:]}"
        super().__init__(message, *more)


class InvalidInputError(EbbtideError, ValueError):
    """An argument has the wrong type or is past a limit. Nothing was written."""


class NotFoundError(EbbtideError, LookupError):
    """No memory, review or position answers to that name."""


class RefusedError(EbbtideError):
    """The request is well formed, but the present state of the store rules it out."""


class StoreError(EbbtideError):
    """The store cannot be opened, read or written."""


class DamagedStoreError(StoreError):
    """Stored bytes are not what was written. `position` is the event at fault, or 0."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(f"{message}; restore the store from a backup or a replica")
        self.position = position


class ModelError(EbbtideError):
    """A model could not be loaded, or gave an unusable answer."""
