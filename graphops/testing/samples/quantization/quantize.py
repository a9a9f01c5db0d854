"""Samples of the ops that quantise, in truth or in pretence."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array, dtypes

_MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
_TIES = np.arange(-1200, 1200, dtype=np.float32) / 510  # Half of them lie between two 8-bit levels of [0, 1].


def _estimated(**arguments: object) -> Sample:
    return Sample(**arguments).without_gradient("its gradient is an estimate, since the true one is zero")


@samples_for(ops.FakeQuantWithMinMaxArgs, ops.FakeQuantWithMinMaxArgsGradient)
@samples_for(ops.FakeQuantWithMinMaxVars, ops.FakeQuantWithMinMaxVarsGradient)
@samples_for(ops.FakeQuantWithMinMaxVarsPerChannel, ops.FakeQuantWithMinMaxVarsPerChannelGradient)
def fake(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def of(inputs: Array, low: float, high: float, **attrs: object) -> Sample:
        ends = (
            np.outer([low, high], np.arange(1, inputs.shape[-1] + 1)).tolist() if "Channel" in op.type else [low, high]
        )
        grads = {"gradients": draw.array(*inputs.shape)} if "Gradient" in op.type else {}
        return _estimated(**grads, inputs=inputs, min=ends[0], max=ends[1], **attrs)

    yield of(draw.array(5, 2, 19, scale=3), -1.3, 2.1)
    yield of(draw.array(19), 0.5, 2, num_bits=4, narrow_range=True)
    yield of(draw.array(3, 7), -2, -0.5, num_bits=16)
    for low in (0, -1):
        yield of(_TIES.reshape(-1, 2), low, 1)
    unset = of(draw.array(3, 7), 0, 0)
    yield unset.raises() if "Args" in op.type else unset
    for bits in (1, 17):
        yield of(draw.array(3), -1, 1, num_bits=bits).raises()
    if "Vars" in op.type:
        yield unset.with_arguments(min=np.zeros(2, np.float32)).raises()


@samples_for(ops.QuantizeAndDequantizeV2, ops.QuantizeAndDequantizeV3, ops.QuantizeAndDequantizeV4)
def round_trip(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    given = _estimated(input=draw.array(3, 4, 19), input_min=-1.3, input_max=2.1, num_bits=8, range_given=True)
    yield given
    yield given.with_arguments(input=draw.array(19, dtype="float64"), input_max=0.7, narrow_range=True, num_bits=4)
    yield given.with_arguments(input=_TIES, input_min=0, input_max=1, signed_input=False)
    by_channel = given.with_arguments(input_min=-draw.within(0.5, 2, 4), input_max=draw.within(0.5, 2, 4), axis=1)
    is_v3 = op is ops.QuantizeAndDequantizeV3
    yield by_channel if is_v3 else by_channel.unlike_tensorflow("its kernel takes a given range only as scalars")
    yield given.with_arguments(range_given=False)
    yield given.with_arguments(range_given=False, input=np.zeros(3, np.float32))
    yield given.with_arguments(range_given=False, input_min=np.zeros(4), input_max=np.zeros(4), axis=1)
    if not is_v3:
        yield given.with_arguments(input=_TIES, input_min=-1, input_max=1, round_mode="HALF_UP")
    for wrong in ({"num_bits": 0}, {"axis": 3}, {"axis": 1}):
        yield given.with_arguments(**wrong).raises()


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
            yield Sample(input=_TIES, min_range=0.5, max_range=1, T=name, mode=mode)
        yield Sample(input=draw.array(), min_range=0, max_range=0, T="quint8", mode=mode)
    ends = {"min_range": -draw.within(0.5, 2, 4), "max_range": draw.within(0.5, 2, 4)}
    scaled = Sample(input=draw.array(3, 4, 5), **ends, T="qint8", mode="SCALED", round_mode="HALF_TO_EVEN", axis=1)
    yield scaled.with_arguments(narrow_range=True)
    yield scaled.with_arguments(mode="MIN_COMBINED").raises()
    yield Sample(input=draw.array(3), min_range=1, max_range=0, T="quint8").raises()
