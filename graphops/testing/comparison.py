"""Comparing a result with its expected value, within a tolerance for each dtype."""

import numpy as np

from ops_registry import FailedPreconditionError
from ops_registry.core import Array, Spec, dtypes, precise

TOLERANCES = {
    "float16": 4e-3,
    "bfloat16": 3.2e-2,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-11,
    "complex128": 1e-11,
}
"""A result may be off by this much, times one plus its size. Other dtypes must be exact."""


class CheckError(AssertionError):
    """An op, a kernel or a gradient failed a check."""


class NothingCheckedError(FailedPreconditionError):
    """A check found no fault, but only because what it was to test never ran."""


class NoDeviceKernelError(NothingCheckedError):
    """An op was to be checked on a GPU, but none of its samples ran there."""


def compare(port: str, actual: Array, expected: Array, judge: str) -> None:
    """Raise CheckError, naming the worst element, unless `actual` is what `judge` expected."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        ours, theirs = Spec(actual.dtype, actual.shape), Spec(expected.dtype, expected.shape)
        raise CheckError(f"{port} is {ours}, but {judge} gives {theirs}")
    tolerance = TOLERANCES.get(dtypes.name_of(actual.dtype))
    if tolerance is None:
        excess = np.asarray(actual != expected, float)
    else:
        got, wanted = precise(actual), precise(expected)
        with np.errstate(all="ignore"):
            excess = np.nan_to_num(abs(got - wanted) / (tolerance * (1 + abs(wanted))), nan=np.inf)
        excess = np.where((got == wanted) | (np.isnan(got) & np.isnan(wanted)) | (excess <= 1), 0, excess)
    if excess.any():
        worst = np.unravel_index(excess.argmax(), excess.shape)
        raise CheckError(
            f"{element(port, worst)} is {actual[worst]!s}, but {judge} gives {expected[worst]!s}"
            f" ({np.count_nonzero(excess)} of {excess.size} elements differ)"
        )


def element(port: str, index: tuple[np.intp, ...]) -> str:
    """Return how messages name one element of a port."""
    return f"{port}[{', '.join(map(str, index))}]" if index else port
