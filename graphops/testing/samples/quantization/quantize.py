"""Samples of QuantizeV2 and Dequantize."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array, dtypes

_MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
TIES = np.arange(-1200, 1200, dtype=np.float32) / 510  # Half of them lie between two 8-bit levels of [0, 1].


def straight_through(**arguments: object) -> Sample:
    return Sample(**arguments).without_gradient("its gradient is an estimate, since the true one is zero")


@samples_for(ops.Dequantize)
def dequantize(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def levels(name: str, *shape: int) -> Array:
        dtype = dtypes.as_dtype(name)
        return draw.within(np.iinfo(dtype[0]).min, np.iinfo(dtype[0]).max, *shape, dtype=dtype[0]).view(dtype)

    for mode in _MODES:
        for name in ("quint8", "qint8", "qint16", "qint32"):
            yield Sample(input=levels(name, 3, 19), min_range=-1.3, max_range=2.1, mode=mode)
        yield Sample(input=levels("quint16"), min_range=0.5, max_range=0.5, mode=mode)
    ends = {"min_range": -draw.within(0.5, 2, 4), "max_range": draw.within(0.5, 2, 4)}
    yield Sample(input=levels("qint8", 3, 4, 5), **ends, mode="SCALED", narrow_range=True, axis=1)
    yield Sample(input=levels("quint8", 3, 4), **ends, axis=1, dtype="bfloat16")
    for axis in (-1, 0, 2):
        yield Sample(input=levels("quint8", 3, 4), **ends, axis=axis).raises()


@samples_for(ops.QuantizeV2)
def quantize(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for mode in _MODES:
        for name in ("quint8", "qint8", "qint16"):
            yield Sample(input=draw.array(3, 19, scale=2), min_range=-1.3, max_range=2.1, T=name, mode=mode)
            yield Sample(input=TIES, min_range=0.5, max_range=1, T=name, mode=mode)
        yield Sample(input=draw.array(), min_range=0, max_range=0, T="quint8", mode=mode)
    ends = {"min_range": -draw.within(0.5, 2, 4), "max_range": draw.within(0.5, 2, 4)}
    scaled = Sample(input=draw.array(3, 4, 5), **ends, T="qint8", mode="SCALED", round_mode="HALF_TO_EVEN", axis=1)
    yield scaled.with_arguments(narrow_range=True)
    yield scaled.with_arguments(mode="MIN_COMBINED").raises()
    yield Sample(input=draw.array(3), min_range=1, max_range=0, T="quint8").raises()
