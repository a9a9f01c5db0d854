"""Traced sizes: integers that record the arithmetic done on them, so that one trace serves many shapes.

Shape rules and binders are plain Python on integers. While a tape is traced they are given TracedSizes in place of some
ints, as PyTorch does with SymInt. Code that treats one as an int is always right, but may make the trace less general:

- Arithmetic builds an expression. So do `minimum`, `maximum` and `select`, unlike the builtins, which compare.
- A comparison gives a bool, and records a *guard*: the trace serves only sizes for which it comes out the same.
  Where one outcome is only a shortcut, `guard_if_equal` and `guard_if_less` leave the other unguarded.
- Any use as a plain int (an index, `range`, a hash, a shape) *pins* the size: it guards that it equals its hint.

But `isinstance(size, int)` is false, and NumPy makes an object array of a traced element or operand.
"""

from ops_registry.core.sizes.caching import memoized
from ops_registry.core.sizes.floats import approximate
from ops_registry.core.sizes.functions import (
    equal,
    guard_if_equal,
    guard_if_less,
    hint_of,
    is_same,
    less,
    maximum,
    minimum,
    select,
)
from ops_registry.core.sizes.traced import SizeTrace, TracedSize, plain

__all__ = [
    "SizeTrace",
    "TracedSize",
    "approximate",
    "equal",
    "guard_if_equal",
    "guard_if_less",
    "hint_of",
    "is_same",
    "less",
    "maximum",
    "memoized",
    "minimum",
    "plain",
    "select",
]
