"""Attributes, patterns and modules that are computed, compiled and imported only when they are first used."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, Generic, TypeVar, cast

_T = TypeVar("_T")


class lazy(Generic[_T]):
    """Use it instead of `functools.cached_property`.

    In Python 3.11 that has one lock for all instances, which a forked child can inherit while it is held.
    """

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: _T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


class _Pattern:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(re.compile(*self._arguments), name))


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """For a pattern that is slow to compile, and that most commands import but do not use."""
    return cast(re.Pattern[str], _Pattern(source, flags))


class LazyModule:
    """For a module that most commands do not use. Unlike importlib's `LazyLoader`, it is safe among threads."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._name), name)
