"""What the samples of the elementwise families share."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphops.testing.sampling import Draw, Sample
from ops_registry import Operation
from ops_registry.core import Array

SPECIAL = np.array([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, 6, 1e-6, 30, -30, 100, -100, np.inf, -np.inf, np.nan], "f4")


def sample(op: type[Operation], *inputs: Array, **attrs: Any) -> Sample:
    """Return a sample with these inputs, whatever the op calls its ports."""
    return Sample(**{port.name: array for port, array in zip(op.schema.inputs, inputs, strict=True)}, **attrs)


def row(draw: Draw) -> int:
    """Return a length that fills some vectors of any dtype, and leaves a tail."""
    return draw.size(65, 95) | 1


def unary(op: type[Operation], draw: Draw, low: float = -4, high: float = 4) -> Iterator[Sample]:
    """Yield floats from `[low, high)`, and the special values, last of all in float64."""
    yield sample(op, draw.within(low, high, draw.size(), row(draw)))
    yield sample(op, draw.within(low, high))
    yield sample(op, SPECIAL)
    yield sample(op, draw.within(low, high, row(draw), dtype="float64"))
    yield sample(op, SPECIAL.astype(np.float64))


def binary(op: type[Operation], draw: Draw, low: float = -4, high: float = 4) -> Iterator[Sample]:
    """Yield floats from `[low, high)` in each way of broadcasting, and every pair of special values."""
    a, b, c = draw.size(), draw.size(), row(draw)
    for shapes in ([a, c], [a, c]), ([a, b, c], [c]), ([], [b]), ([], []):
        yield sample(op, *(draw.within(low, high, *shape) for shape in shapes))
    yield sample(op, *(draw.within(low, high, *shape, dtype="float64") for shape in ([a, 1, c], [b, 1])))
    yield sample(op, SPECIAL[:, None], SPECIAL)
    yield sample(op, draw.array(2, 3), draw.array(4)).raises()


def typical(op: type[Operation], draw: Draw, *dtypes: str) -> Iterator[Sample]:
    """Yield a sample of each dtype, whose inputs have one shape."""
    for dtype in dtypes:
        length = row(draw)
        yield sample(op, *(draw.array(length, dtype=dtype) for _ in op.schema.inputs))
