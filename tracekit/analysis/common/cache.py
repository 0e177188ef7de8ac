"""The one way to keep what was worked out for a suite, until the runner has done with that suite."""

from collections.abc import Callable
from functools import wraps
from threading import RLock
from typing import Any, Protocol, TypeVar, cast

Cache = dict[tuple[Any, ...], Any]
F = TypeVar("F", bound=Callable[..., Any])

_ABSENT = object()


class HasCache(Protocol):
    """A suite, or something that lives as long as one."""

    @property
    def cache(self) -> Cache:
        """Results, by function and arguments."""


def cached(compute: F) -> F:
    """Keep a function's results in the `cache` of its first argument. The others must be hashable.

    A thread that asks for what another is working out waits for it.
    """

    @wraps(compute)
    def lookup(owner: HasCache, *args: Any, **keywords: Any) -> Any:
        cache, key = owner.cache, (lookup, *args, *keywords.items())
        if (found := cache.get(key, _ABSENT)) is not _ABSENT:
            return found
        try:
            with cache.setdefault((_ABSENT, key), RLock()):
                if (found := cache.get(key, _ABSENT)) is _ABSENT:
                    found = cache[key] = compute(owner, *args, **keywords)
                return found
        finally:
            cache.pop((_ABSENT, key), None)

    return cast(F, lookup)


def forget(function: Callable[..., Any], owner: HasCache, *args: Any) -> None:
    """Free a large result early."""
    owner.cache.pop((function, *args), None)
