"""What each kind of event means. A kind is declared once, by a subclass of `Kind` in one of these files."""

from importlib import import_module
from pkgutil import iter_modules

from ebbtide.projections.kinds.base import KINDS, decision_kind

__all__ = ["KINDS", "decision_kind"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
