"""Memoizing functions of sizes, which `functools.cache` would pin by hashing them."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from ops_registry.core.sizes.traced import SizeTrace, TracedSize

_Function = TypeVar("_Function", bound=Callable[..., Any])


def memoized(function: _Function) -> _Function:
    """Remember the results of a pure function, whose positional arguments are hashable, sizes, or tuples of those.

    A result that follows from traced sizes lasts only as long as their trace, which has the guards that it needs.
    """
    for_integers = lru_cache(maxsize=1024)(function)

    @wraps(function)
    def recall(*arguments: Any) -> Any:
        traces: list[SizeTrace] = []
        key = function, _key(arguments, traces)
        if not traces:
            return for_integers(*arguments)
        if key not in (results := traces[0].results):
            results[key] = function(*arguments)
        return results[key]

    return cast(_Function, recall)


def _key(item: Any, traces: list[SizeTrace]) -> Any:
    if type(item) is tuple:
        return tuple([part if type(part) is int else _key(part, traces) for part in item])
    if type(item) is TracedSize:
        traces.append(item.trace)
        return item.key
    return item
