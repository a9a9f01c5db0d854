"""Samples of the FakeQuant ops."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.quantization.quantize import TIES, straight_through
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array


@samples_for(ops.FakeQuantWithMinMaxArgs, ops.FakeQuantWithMinMaxArgsGradient)
@samples_for(ops.FakeQuantWithMinMaxVars, ops.FakeQuantWithMinMaxVarsGradient)
@samples_for(ops.FakeQuantWithMinMaxVarsPerChannel, ops.FakeQuantWithMinMaxVarsPerChannelGradient)
def fake(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def of(inputs: Array, low: float, high: float, **attrs: object) -> Sample:
        ends = (
            np.outer([low, high], np.arange(1, inputs.shape[-1] + 1)).tolist() if "Channel" in op.type else [low, high]
        )
        grads = {"gradients": draw.array(*inputs.shape)} if "Gradient" in op.type else {}
        return straight_through(**grads, inputs=inputs, min=ends[0], max=ends[1], **attrs)

    yield of(draw.array(5, 2, 19, scale=3), -1.3, 2.1)
    yield of(draw.array(19), 0.5, 2, num_bits=4, narrow_range=True)
    yield of(draw.array(3, 7), -2, -0.5, num_bits=16)
    for low in (0, -1):
        yield of(TIES.reshape(-1, 2), low, 1)
    unset = of(draw.array(3, 7), 0, 0)
    yield unset.raises() if "Args" in op.type else unset
    for bits in (1, 17):
        yield of(draw.array(3), -1, 1, num_bits=bits).raises()
    if "Vars" in op.type:
        yield unset.with_arguments(min=np.zeros(2, np.float32)).raises()
