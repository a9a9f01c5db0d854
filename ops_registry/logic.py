"""Comparisons, logic and selection."""

import numpy as np

from ops_registry.core import Input, TypeVariable, dtypes, output, port
from ops_registry.elementwise import Binary, Elementwise

__all__ = ["Greater", "GreaterEqual", "Less", "LessEqual", "LogicalAnd", "LogicalNot", "LogicalOr", "SelectV2"]


class Ordering(Binary, registered=False):
    """A comparison of real numbers, which is false if either is NaN."""

    x: Input = port(TypeVariable("T", dtypes.REALS))
    z = output(np.bool_)


class Less(Ordering):
    """`x < y`."""

    reference = staticmethod(np.less)


class LessEqual(Ordering):
    """`x <= y`."""

    reference = staticmethod(np.less_equal)


class Greater(Ordering):
    """`x > y`."""

    reference = staticmethod(np.greater)


class GreaterEqual(Ordering):
    """`x >= y`."""

    reference = staticmethod(np.greater_equal)


class Connective(Elementwise, registered=False):
    """A function of two bools."""

    x: Input = port(np.bool_)
    y: Input = port(np.bool_)
    z = output(np.bool_)


class LogicalAnd(Connective):
    """`x & y`."""

    reference = staticmethod(np.logical_and)


class LogicalOr(Connective):
    """`x | y`."""

    reference = staticmethod(np.logical_or)


class LogicalNot(Elementwise):
    """`~x`."""

    x: Input = port(np.bool_)
    y = output(np.bool_)

    reference = staticmethod(np.logical_not)


class SelectV2(Elementwise):
    """`t` where `condition` holds, and `e` elsewhere."""

    condition: Input = port(np.bool_)
    t: Input = port(TypeVariable("T"))
    e: Input = port("T")
    output = output("T")

    reference = staticmethod(np.where)
