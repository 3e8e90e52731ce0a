"""Opens the store for a command."""

from typing import Any

from ebbtide import DamagedStoreError, Memory, StoreError


def open_store(store: str | None, **options: Any) -> Memory:
    """For a command that soon exits, and so leaves the actors alone."""
    return Memory.open(store, background=False, **options)


def open_for_reading(store: str | None, **options: Any) -> Memory:
    """Like `open_store`, but a store that cannot be written is opened read-only."""
    try:
        return open_store(store, **options)
    except DamagedStoreError:
        raise
    except StoreError as error:
        try:
            return open_store(store, read_only=True, **options)
        except StoreError as second:
            raise second if isinstance(second, DamagedStoreError) else error from None
