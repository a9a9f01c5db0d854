"""Samples of the ops on diagonals."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.array.diagonal_packing import ALIGNMENTS, Band


def _sample(op: type[Operation], draw: Draw, shape: tuple[int, ...], k: Any = 0, dtype: str = "float32") -> Sample:
    """Return the arguments by which any of the ops refers to the diagonals `k` of matrices of this shape."""
    packed: Any = (*shape[:-2], *Band.of(np.array(k)).packed_dims(*shape[-2:]))
    arguments = {
        "input": draw.array(*shape, dtype=dtype),
        "diagonal": draw.array(*packed, dtype=dtype),
        "k": k,
        "num_rows": shape[-2],
        "num_cols": shape[-1],
        "padding_value": draw.array(dtype=dtype),
    }
    sample = Sample(**{port.name: arguments[port.name] for port in op.schema.inputs})
    if issubclass(op, ops.MatrixSetDiag) and len(packed) == len(shape):
        return sample.unlike_tensorflow("its shape rule takes a k that is fed for a single diagonal")
    return sample


@samples_for(ops.MatrixDiag, ops.MatrixDiagPart, ops.MatrixSetDiag)
def main_diagonal(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield _sample(op, draw, (2, 3, 4))
    yield _sample(op, draw, (4, 2), dtype="int32")
    yield (single := _sample(op, draw, (2, 1, 1, 1), dtype="bool"))
    yield single.with_arguments(**{op.schema.inputs[-1].name: True}).raises()


@samples_for(ops.MatrixDiagV2, ops.MatrixDiagPartV2, ops.MatrixSetDiagV2)
@samples_for(ops.MatrixDiagV3, ops.MatrixDiagPartV3, ops.MatrixSetDiagV3)
def bands(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield (plain := _sample(op, draw, (2, 3, 5), [-2, 3]))
    yield _sample(op, draw, (4, 3), -2, "int32")
    yield plain.with_arguments(k=[3, -2]).raises()
    yield plain.with_arguments(k=[-2, 5]).raises()
    yield plain.with_arguments(k=[-2, 0, 3]).raises()


@samples_for(ops.MatrixDiagV3, ops.MatrixDiagPartV3, ops.MatrixSetDiagV3)
def aligned(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for align, k in zip(sorted(ALIGNMENTS), ([1, 3], [-3, 2], [1, 1], [-3, -1]), strict=True):
        yield _sample(op, draw, (4, 4), k, "int32").with_arguments(align=align)


@samples_for(ops.MatrixDiagV3)
def fitted(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = _sample(op, draw, (3, 4), [1, 2], "int32")
    for rows, columns in ((-1, -1), (5, -1), (-1, 6)):
        yield sample.with_arguments(num_rows=rows, num_cols=columns)
    yield sample.with_arguments(num_rows=2).raises()
    yield sample.with_arguments(num_rows=5, num_cols=5).raises()


@samples_for(ops.MatrixBandPart)
def band_part(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for lower, upper in ((0, -1), (-1, 0), (0, 0), (2, 1), (5, 6), (-3, -3)):
        yield Sample(input=draw.array(2, 5, 6), num_lower=lower, num_upper=upper)
    for dtype in ("float64", "bool", "complex128", "string"):
        yield Sample(input=draw.array(7, 3, dtype=dtype), num_lower=np.int64(1), num_upper=np.int64(1))
    for lower, upper in ((3, 0), (0, 4)):
        yield Sample(input=draw.array(2, 3), num_lower=lower, num_upper=upper).raises()
    yield Sample(input=draw.array(3), num_lower=0, num_upper=0).raises()
