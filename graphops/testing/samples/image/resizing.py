"""Samples of the resizing ops and of their gradients."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_INTEGERS = {"ResizeBilinear": "uint8", "ResizeNearestNeighbor": "int64", "ResizeNearestNeighborGrad": "int32"}


@samples_for(ops.ResizeBilinear, ops.ResizeBilinearGrad, ops.ResizeNearestNeighbor, ops.ResizeNearestNeighborGrad)
def resizing(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(shape: tuple[int, ...], size: list[int], dtype: str = "float32", /, **attrs: bool) -> Sample:
        if op is not ops.ResizeBilinearGrad:
            return Sample(**{op.schema.inputs[0].name: draw.array(*shape, dtype=dtype, scale=0.3)}, size=size, **attrs)
        whole = draw.within(-9, 9, *shape, dtype="int8").astype(np.float32)  # Their float32 sums can be exact.
        made = Sample(grads=whole, original_image=draw.array(shape[0], *size, shape[3], dtype=dtype), **attrs)
        return made.without_resizing("other float32 sums are inexact") if dtype == "float64" else made

    for attrs in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        yield sample((2, draw.size(), draw.size(7, 12), 3), [draw.size(7, 12), draw.size()], **attrs)
        yield sample((1, 1, 4, 19), [3, 1], **attrs)
    yield sample((1, 3, 5, 2), [5, 9], align_corners=True)  # Some pixels lie halfway.
    yield sample((2, 3, 4, 1), [3, 4])
    for dtype in ("float64", "float16", _INTEGERS.get(op.type, "bfloat16")):
        yield sample((2, 4, 4, 3), [6, 3], dtype)
    both = sample((1, 2, 2, 1), [3, 3], align_corners=True, half_pixel_centers=True).raises()
    yield both.unlike_tensorflow("it does not check here") if op is ops.ResizeNearestNeighborGrad else both
    yield sample((1, 2, 2, 1), [0, 3]).raises()
