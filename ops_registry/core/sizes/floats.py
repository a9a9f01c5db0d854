"""Floats that are computed from traced sizes, as the estimate of a step's cost is."""

import operator
from collections.abc import Callable
from typing import Any


def _lazy(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return lambda self, other: self.of(function, self, other), lambda self, other: self.of(function, other, self)


def _exact(function: Callable[..., Any]) -> Any:
    return lambda self, *others: function(float(self), *others)


class TracedFloat:
    """A function of two numbers that has not been applied yet. Asking for its value pins the sizes in it."""

    __slots__ = ("function", "left", "right")

    def __init__(self, function: Callable[[Any, Any], Any], left: Any, right: Any) -> None:
        self.function, self.left, self.right = function, left, right

    @classmethod
    def of(cls, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        """Return NotImplemented if an operand is no number, such as an array or a tuple."""
        if all(
            isinstance(x, float | cls) or (hasattr(x, "__index__") and not hasattr(x, "__len__")) for x in (left, right)
        ):
            return cls(function, left, right)
        return NotImplemented

    __add__, __radd__ = _lazy(operator.add)
    __sub__, __rsub__ = _lazy(operator.sub)
    __mul__, __rmul__ = _lazy(operator.mul)
    __truediv__, __rtruediv__ = _lazy(operator.truediv)

    __eq__, __lt__, __le__ = _exact(operator.eq), _exact(operator.lt), _exact(operator.le)
    __gt__, __ge__ = _exact(operator.gt), _exact(operator.ge)
    __bool__, __int__, __round__ = _exact(bool), _exact(int), _exact(round)
    __hash__, __neg__ = _exact(hash), _exact(operator.neg)

    def __float__(self) -> float:
        left, right = (int(x) if hasattr(x, "__index__") else float(x) for x in (self.left, self.right))
        return float(self.function(left, right))


def approximate(value: Any, scale: int) -> int:
    """Return about `value * scale` as an integer, without pinning any size.

    >>> approximate(0.25, 1000), approximate(TracedFloat(operator.truediv, 7, 4), 1000)
    (250, 1750)
    """
    if not isinstance(value, TracedFloat):
        return round(value * scale) if isinstance(value, float) else value * scale
    function, left, right = value.function, value.left, value.right
    if function is operator.mul:
        left, right = (right, left) if hasattr(left, "__index__") else (left, right)
        is_whole = hasattr(right, "__index__")
        product: int = approximate(left, scale) * (right if is_whole else approximate(right, scale))
        return product if is_whole else product // scale
    if function is operator.truediv:
        is_whole = hasattr(right, "__index__")
        return (
            approximate(left, scale) // right if is_whole else approximate(left, scale**2) // approximate(right, scale)
        )
    result: int = function(approximate(left, scale), approximate(right, scale))
    return result
