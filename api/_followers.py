"""What a short command needs done at once by the followers, which otherwise work in their own time."""

import logging
from typing import TYPE_CHECKING

from ebbtide import EbbtideError, Memory
from ebbtide.events.units import Progress

if TYPE_CHECKING:
    from ebbtide.adapters.vault.follower import Rebuilt


def sync_beads(memory: Memory) -> None:
    """A command ends before the mirror's next poll, so those that deal with reviews do not wait for it."""
    for following in memory._runtime.follower_threads:
        if sync := getattr(following.follower, "sync", None):
            try:
                sync()
            except EbbtideError as error:
                if following.backoff.failed(str(error)):
                    logging.getLogger("ebbtide").warning("The beads mirror is behind: %s", error)


def rebuild_vault(memory: Memory, progress: Progress) -> "Rebuilt | None":
    """None if the store has no vault."""
    from ebbtide.adapters.vault.follower import Vault

    followers = (following.follower for following in memory._runtime.follower_threads)
    return next((follower.rebuild(progress) for follower in followers if isinstance(follower, Vault)), None)
