"""Samples of the ops that put a border around a tensor."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Pad, ops.PadV2)
def pad(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def padded(shape: tuple[int, ...], paddings: object, dtype: str = "float32") -> Sample:
        value = {"constant_values": draw.array(dtype=dtype)} if op is ops.PadV2 else {}
        return Sample(input=draw.array(*shape, dtype=dtype), paddings=paddings, **value)

    for dtype in ("float32", "float16", "int8", "complex128", "string"):
        yield padded((2, draw.size(), 19), draw.within(0, 4, 3, 2, dtype="int32"), dtype)
    yield padded((3, 2), np.array([[0, 0], [40, 1]]), "float64")
    yield padded((3,), [[0, 0]])
    yield padded((), np.zeros((0, 2), np.int32))
    for paddings in ([[-1, 1]], [[1, 1], [1, 1]], [[1, 1, 1]], [1, 1]):
        yield padded((3,), paddings).raises()


@samples_for(ops.MirrorPad, ops.MirrorPadGrad)
def mirror(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def mirrored(inner: list[int], paddings: ArrayLike, mode: str, dtype: str = "float32") -> Sample:
        shape = inner + np.sum(paddings, 1) * (op is ops.MirrorPadGrad)
        return Sample(input=draw.array(*shape.astype(int), dtype=dtype), paddings=paddings, mode=mode)

    for mode, widest in (("REFLECT", 2), ("SYMMETRIC", 3)):
        yield mirrored([3, 4, 19], draw.within(0, 3, 3, 2, dtype="int32"), mode)
        yield mirrored([3, 3], np.full((2, 2), widest), mode, "float64")
        yield mirrored([3], [[0, widest + 1]], mode).raises()
    for dtype in ("int16", "complex64", *(["string"] if op is ops.MirrorPad else [])):
        yield mirrored([3, 20], [[1, 2], [0, 0]], "REFLECT", dtype)
    yield mirrored([5], [[2, 2]], "REFLECT", "float16")
    yield mirrored([], np.zeros((0, 2), np.int32), "REFLECT")
    yield mirrored([3], [[-1, 0]], "REFLECT").raises()
    yield mirrored([3], [[1, 1]], "CONSTANT").raises()
