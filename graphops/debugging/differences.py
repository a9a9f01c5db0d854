"""Measuring the difference between two arrays, within a tolerance for their dtype."""

from dataclasses import dataclass

import numpy as np

from ops_registry.core import Array, Spec, dtypes, precise

TOLERANCES = {
    "float16": 1e-2,
    "bfloat16": 5e-2,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-9,
    "complex128": 1e-9,
}
"""What a whole model's rounding may add up to, times one plus an element's size. Other dtypes must be exact."""


@dataclass(frozen=True)
class Difference:
    """How two arrays differ. It is true if there is a `problem`.

    `largest` is the greatest distance between two elements, if they are numbers of one shape.
    """

    spec: Spec
    largest: float | None
    problem: str | None

    def __bool__(self) -> bool:
        return self.problem is not None


def difference(actual: Array, expected: Array, tolerance: float | None = None) -> Difference:
    """Numbers of any two dtypes can agree, and a NaN agrees with a NaN.

    >>> difference(np.float32([1, np.nan, 3]), np.float64([1, np.nan, 3.5])).problem
    '1 of 3 elements: at [2], 3.0 against 3.5'
    """
    spec, is_text = Spec(actual.dtype, actual.shape), actual.dtype == dtypes.string
    if actual.shape != expected.shape or is_text != (expected.dtype == dtypes.string):
        return Difference(spec, None, f"{spec} against {Spec(expected.dtype, expected.shape)}")
    actual, expected = as_stored(actual), as_stored(expected)
    if is_text:
        largest, excess = None, np.asarray(actual != expected, float)
    else:
        largest, excess = _distances(actual, expected, tolerance)
    if not excess.any():
        return Difference(spec, largest, None)
    worst = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
    count = f"{np.count_nonzero(excess):,} of {excess.size:,} elements"
    return Difference(
        spec, largest, f"{count}: at {list(worst)}, {actual[worst]!s:.80} against {expected[worst]!s:.80}"
    )


def as_stored(array: Array) -> Array:
    """Return a quantised array as its integers, and any other as it is."""
    return array[dtypes.name_of(array.dtype)] if dtypes.is_in(array.dtype, dtypes.QUANTIZED) else array


def _distances(actual: Array, expected: Array, tolerance: float | None) -> tuple[float, Array]:
    """Return the largest distance, and for each element a measure of its fault, which is zero if it has none."""
    got, wanted = precise(actual), precise(expected)
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    with np.errstate(all="ignore"):
        distance = np.where(same, 0, np.nan_to_num(abs(got * 1.0 - wanted), nan=np.inf, posinf=np.inf))
        relative = np.nan_to_num(distance / (1 + abs(wanted * 1.0)), nan=np.inf)
    if (usual := TOLERANCES.get(dtypes.name_of(actual.dtype))) is None:
        return float(distance.max(initial=0)), np.where(same, 0, 1 + distance)
    is_close = same | (relative <= (usual if tolerance is None else tolerance))
    return float(distance.max(initial=0)), np.where(is_close, 0, relative)
