"""Samples of the matrix square root and logarithm."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.linalg.solving import regular
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.MatrixSquareRoot, ops.MatrixLogarithm)
def defective(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    basis, dtype = regular(draw, 4, 4, dtype="float64"), "complex128" if op is ops.MatrixLogarithm else "float64"
    jordan = 3 * np.eye(4) + np.eye(4, k=1)
    yield Sample(input=np.stack([jordan, basis @ jordan @ np.linalg.inv(basis)]).astype(dtype))
    yield Sample(input=np.array([[0, -5], [5, 0]], dtype))
    if op is ops.MatrixLogarithm:
        yield Sample(input=draw.array(2, 3, 3, dtype="complex128", scale=9))
        yield Sample(input=draw.array(2, 3, dtype="complex64")).raises()
