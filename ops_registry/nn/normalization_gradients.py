"""The gradient ops of batch normalisation, which graphs that TensorFlow has differentiated hold."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Input,
    Operand,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.nn.normalization import SINGLE, BatchNormSettings, GlobalNormalization

__all__ = ["BatchNormWithGlobalNormalizationGrad", "FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"]


class BatchNormGradient(BatchNormSettings, registered=False):
    """Base of the three versions of the gradient, which `FusedBatchNormGradV3` describes."""

    y_backprop: Input = port(TypeVariable("T", SINGLE | dtypes.HALVES))
    x: Input = port("T")
    scale: Input = port(np.float32, rank=1)
    reserve_space_1: Input = port(TypeVariable("U", SINGLE), rank=1)
    reserve_space_2: Input = port("U", rank=1)
    x_backprop = output("T")
    scale_backprop = output("U")
    offset_backprop = output("U")

    def infer(self, y_backprop: Spec, x: Spec, *others: Spec) -> list[shapes.Shape]:
        shape = shapes.merge("the shapes of y_backprop and x", y_backprop.shape, x.shape)
        channels = self._channels(Spec(x.dtype, shape), list(others[:3]))
        return [shape, (channels,), (channels,), (0,), (0,)]

    def reference(self, *inputs: Array) -> list[Array]:
        dy, x = (np.moveaxis(precise(each), self._channel_axis, -1) for each in inputs[:2])
        scale, mean, variance = map(precise, inputs[2:5])
        deviation, axes = np.sqrt(variance + self.epsilon), tuple(range(x.ndim - 1))
        normalized = (x - mean) / deviation
        d_scale, d_offset = (dy * normalized).sum(axes), dy.sum(axes)
        if self.is_training:
            dy = dy - (d_offset + normalized * d_scale) / np.prod(x.shape[:-1])
        return [np.moveaxis(dy * scale / deviation, -1, self._channel_axis), d_scale, d_offset, *np.zeros((2, 0))]

    def expand(self) -> list[Operand]:
        dy, x, scale, mean, variance = self.wide_inputs()[:5]
        inverse_deviation, axes = self._inverse_deviation(variance), self._pixel_axes()
        centered = x - self._per_channel(mean)
        d_scale, d_offset = ops.Sum(dy * centered, axes) * inverse_deviation, ops.Sum(dy, axes).output
        if self.is_training:
            count = self._pixel_count(scale)
            slope = d_scale * inverse_deviation / count
            dy = dy - self._per_channel(d_offset / count) - centered * self._per_channel(slope)
        return self.results(dy * self._per_channel(scale * inverse_deviation), d_scale, d_offset)

    def results(self, *grads: Tensor) -> list[Operand]:
        """Build the outputs from the three gradients in float32."""
        nothing = ops.Const(value=np.zeros(0, np.float32), dtype=np.float32).output
        return self._narrowed([*grads, nothing, nothing])


class FusedBatchNormGrad(BatchNormGradient):
    """Gradient of the batch normalisation `FusedBatchNorm`: `FusedBatchNormGradV3` for float32 images."""

    y_backprop: Input = port(TypeVariable("T", SINGLE))
    scale: Input = port("T", rank=1)
    reserve_space_1: Input = port("T", rank=1)
    reserve_space_2: Input = port("T", rank=1)
    scale_backprop = output("T")
    offset_backprop = output("T")
    reserve_space_3 = output("T")
    reserve_space_4 = output("T")


class FusedBatchNormGradV2(BatchNormGradient):
    """Gradient of the batch normalisation `FusedBatchNormV2`: `FusedBatchNormGradV3` with one input less."""

    reserve_space_3 = output("U")
    reserve_space_4 = output("U")


class FusedBatchNormGradV3(BatchNormGradient):
    """Gradient of the batch normalisation `FusedBatchNormV3` with respect to `x`, `scale` and `offset`.

    `y_backprop` is the gradient of `y`. `reserve_space_1` and `reserve_space_2` are the mean and the variance that `y`
    was computed with; with `is_training` they count as functions of `x`. `reserve_space_3` is not read, and the last
    two outputs are empty.
    """

    reserve_space_3: Input = port("U")
    _: KW_ONLY
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW", "NDHWC", "NCDHW"}))
    reserve_space_4 = output("U")
    reserve_space_5 = output("U")


class BatchNormWithGlobalNormalizationGrad(GlobalNormalization):
    """Gradient of the batch normalisation `BatchNormWithGlobalNormalization` with respect to each of its inputs."""

    gamma: Input = port("T", rank=1)
    backprop: Input = port("T", rank=4)
    dx = output("T")
    dm = output("T")
    dv = output("T")
    db = output("T")
    dg = output("T")

    def infer(self, t: Spec, m: Spec, v: Spec, gamma: Spec, backprop: Spec) -> list[shapes.Shape]:
        shape = shapes.merge("the shapes of t and backprop", t.shape, backprop.shape)
        return [shape, *[(self._channels(t, m, v, gamma),)] * 4]

    def _gradients(self, total: Callable[..., Any], t: Any, m: Any, v: Any, gamma: Any, dy: Any) -> list[Any]:
        factor, db, moment = self._factor(v, gamma), total(dy, (0, 1, 2)), total(dy * (t - m), (0, 1, 2))
        dg = moment * (v + self.variance_epsilon) ** -0.5 * float(self.scale_after_normalization)
        return [dy * factor, -db * factor, moment * factor * -0.5 / (v + self.variance_epsilon), db, dg]

    def reference(self, *inputs: Array) -> list[Array]:
        return self._gradients(np.sum, *map(precise, inputs))

    def expand(self) -> list[Operand]:
        return self._gradients(ops.Sum, *self.input_tensors)
