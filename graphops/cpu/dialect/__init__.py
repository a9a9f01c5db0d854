"""The vocabulary that kernels are written in: pointers, explicit vectors, and inlined helpers.

Besides these, a kernel may use numbers, tuples, named tuples, `range`, `enumerate`, `math` and the builtins
on numbers. It cannot use what Numba defines with `overload` or compiles with `njit`, nor define a function.
Both sides of every branch are typed, so a choice by types goes in a `by_types` helper.
"""

from graphops.cpu.dialect.annotations import Scratch, by_types, independent, outline
from graphops.cpu.dialect.pointers import (
    atomic_add,
    copy_bytes,
    is_null,
    is_set,
    load,
    null,
    panel_wide,
    prefetch,
    repeat,
    store,
)
from graphops.cpu.dialect.vectors import deinterleave, interleave, iota, lanes, swap_lanes
from graphops.kernels.arguments import A, Formula, Pointer, R, T, Table, Vector, X, Y, Z
from graphops.kernels.functions import inline
from graphops.kernels.lanewise import (
    any_lane,
    bits,
    convert,
    copysign,
    floor,
    fma,
    from_bits,
    full,
    is_double,
    libm,
    quotient,
    rint,
    sqrt,
    where,
)

__all__ = [
    "A",
    "Formula",
    "Pointer",
    "R",
    "Scratch",
    "T",
    "Table",
    "Vector",
    "X",
    "Y",
    "Z",
    "any_lane",
    "atomic_add",
    "bits",
    "by_types",
    "convert",
    "copy_bytes",
    "copysign",
    "deinterleave",
    "floor",
    "fma",
    "from_bits",
    "full",
    "independent",
    "inline",
    "interleave",
    "iota",
    "is_double",
    "is_null",
    "is_set",
    "lanes",
    "libm",
    "load",
    "null",
    "outline",
    "panel_wide",
    "prefetch",
    "quotient",
    "repeat",
    "rint",
    "sqrt",
    "store",
    "swap_lanes",
    "where",
]
