"""Functions of integers that record no guard when they are given traced sizes."""

from typing import Any

from ops_registry.core.sizes import operators as o
from ops_registry.core.sizes.traced import TracedSize, plain


def minimum(a: int, b: int) -> int:
    return _apply(o.MINIMUM, a, b)


def maximum(a: int, b: int) -> int:
    return _apply(o.MAXIMUM, a, b)


def less(a: int, b: int) -> int:
    """Return 1 if `a < b`, and otherwise 0."""
    return _apply(o.LESS, a, b)


def equal(a: int, b: int) -> int:
    """Return 1 if `a == b`, and otherwise 0."""
    return _apply(o.EQUAL, a, b)


def select(condition: int, a: int, b: int) -> int:
    """Return `a` if `condition` is 1, and `b` if it is 0."""
    return b + condition * (a - b)


def is_same(a: int | None, b: int | None) -> bool:
    """Return whether two sizes are sure to be equal. If not, they may still be: ask only to skip needless work."""
    first, second = plain(a), plain(b)
    return first is second if TracedSize in (type(first), type(second)) else bool(first == second)


def guard_if_equal(a: int, b: int) -> bool:
    """Return whether two sizes are equal, to choose a shortcut. What is done instead must be right for all sizes.

    Only the answer True is guarded, so a trace that has not taken the shortcut also serves the calls that could.
    """
    return hint_of(a) == hint_of(b) and a == b


def guard_if_less(a: int, b: int) -> bool:
    """Return whether `a < b`, in the manner of `guard_if_equal`."""
    return hint_of(a) < hint_of(b) and a < b


def hint_of(size: Any) -> int:
    """Return a size's value in the call that is being traced. Nothing but speed or memory may depend on it."""
    return size.hint if type(size) is TracedSize else int(size)


def _apply(code: int, a: Any, b: Any) -> int:
    if type(a) is not TracedSize and type(b) is not TracedSize:
        return o.OPERATORS[code][1](a, b)
    left, right = (plain(x) if type(x) is TracedSize else int(x) for x in (a, b))
    result: int = (a if type(a) is TracedSize else b).trace.apply(code, left, right)
    return result
