"""Commands that a host's own actors can `ask` or `tell` `Memory.writer`.

`ask` answers once the change is durable, with what the method of the same name returns.
"""

from ebbtide.commands.editing import Forget, Relate, Update
from ebbtide.commands.saving import Remember
from ebbtide.commands.using import Touch

__all__ = ["Forget", "Relate", "Remember", "Touch", "Update"]
