"""The masking of secrets, which lives in `text` so that a save can use it too."""

from ebbtide.text.secrets import Masked, mask_secrets, secret_warning

__all__ = ["Masked", "mask_secrets", "secret_warning"]
