"""Vector accumulators for reductions. A total may have a wider dtype than its terms, and a complex one is a pair."""

from typing import Any

from numba import types

from graphops.cpu.dialect import Formula, Vector, by_types, full, inline, iota, lanes, swap_lanes, where


@inline
def accumulate(combine: Formula, total: Vector, x: Vector) -> Vector:
    return combine(total, _widened(total, x))


@inline
def accumulate_first(combine: Formula, total: Vector, x: Vector, count: int) -> Vector:
    """Combine only the first `count` lanes of `x` into `total`."""
    combined, part = accumulate(combine, total, x), _a_part(x)
    return combined if count >= lanes(part) else _where(iota(part) < count, combined, total)


@inline
def across_lanes(combine: Formula, x: Vector) -> Vector:
    """Return the combination of all lanes, in every lane."""
    distance = lanes(_a_part(x)) // 2
    while distance:
        x = combine(x, _swapped(x, distance))
        distance //= 2
    return x


@by_types
def _a_part(x: Any) -> Any:
    return (lambda x: x[0]) if isinstance(x, types.BaseTuple) else (lambda x: x)


@by_types
def _widened(like: Any, x: Any) -> Any:
    if isinstance(x, types.BaseTuple):
        return lambda like, x: (full(like[0], x[0]), full(like[1], x[1]))
    return lambda like, x: full(like, x)


@by_types
def _where(mask: Any, x: Any, y: Any) -> Any:
    if isinstance(x, types.BaseTuple):
        return lambda mask, x, y: (where(mask, x[0], y[0]), where(mask, x[1], y[1]))
    return lambda mask, x, y: where(mask, x, y)


@by_types
def _swapped(x: Any, distance: Any) -> Any:
    if isinstance(x, types.BaseTuple):
        return lambda x, distance: (swap_lanes(x[0], distance), swap_lanes(x[1], distance))
    return lambda x, distance: swap_lanes(x, distance)
