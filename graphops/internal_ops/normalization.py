"""All that batch normalisation computes for each channel in training, from images that have their channels last."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import Operation
from ops_registry.core import Dims, Input, Spec, TypeVariable, output, port, shapes


def _channels(x: Spec, *vectors: Spec) -> Dims:
    sizes = (vector.dims[0] for vector in vectors)
    return (shapes.merge_size("the channels of x and the lengths of the other inputs", x.dims[-1], *sizes),)


class BatchStatistics(Operation, registered=False):
    """The mean, the variance, its `unbiased` estimate, and the `factor` that is `scale / sqrt(variance + epsilon)`."""

    x: Input = port(TypeVariable("T"))
    scale: Input = port(np.float32, rank=1)
    _: KW_ONLY
    epsilon: float
    mean = output(np.float32)
    variance = output(np.float32)
    unbiased = output(np.float32)
    factor = output(np.float32)

    def infer(self, x: Spec, scale: Spec) -> list[Dims]:
        return [_channels(x, scale)] * 4


class BatchStatisticsGrad(Operation, registered=False):
    """The gradients of the scale and the offset. That of `x` is `(grad - drift - (x - mean) * slope) * factor`."""

    grad: Input = port(TypeVariable("T"))
    x: Input = port("T")
    scale: Input = port(np.float32, rank=1)
    mean: Input = port(np.float32, rank=1)
    variance: Input = port(np.float32, rank=1)
    _: KW_ONLY
    epsilon: float
    d_scale = output(np.float32)
    d_offset = output(np.float32)
    drift = output(np.float32)
    slope = output(np.float32)
    factor = output(np.float32)

    def infer(self, grad: Spec, x: Spec, *vectors: Spec) -> list[Dims]:
        shapes.merge("the shapes of y_backprop and x", grad.shape, x.shape)
        return [_channels(x, *vectors)] * 5
