"""The helpers of Numba's code generator that primitives use: stack slots, and the elements of a tuple."""

from numba.core.cgutils import alloca_once, alloca_once_value, unpack_tuple

__all__ = ["alloca_once", "alloca_once_value", "unpack_tuple"]
