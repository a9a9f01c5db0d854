"""Batch normalisation."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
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

__all__ = ["BatchNormWithGlobalNormalization", "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"]

SINGLE = frozenset({"float32"})


class BatchNormSettings(Operation, registered=False):
    """The attrs that batch normalisation shares with its gradient, and what follows from the layout of `x`."""

    _: KW_ONLY
    epsilon: float = 1e-4
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW"}))
    is_training: bool = True

    @property
    def _channel_axis(self) -> int:
        return 1 if self.data_format.startswith("NC") else -1

    def _channels(self, x: Spec, vectors: list[Spec]) -> shapes.Size:
        if x.shape is not None and x.rank not in (4, 5):
            raise InvalidArgumentError(f"x must have rank 4 or 5, not {x.rank}")
        sizes = [None if x.shape is None else x.dims[self._channel_axis], *(vector.dims[0] for vector in vectors)]
        return shapes.merge_size("the channels of x and the lengths of the other inputs", *sizes)

    def _pixel_axes(self) -> Operand:
        rank = ops.Rank(self.input_tensors[0])
        return ops.ConcatV2([[0], ops.Range(2, rank, 1)], 0) if self._channel_axis == 1 else ops.Range(0, rank - 1, 1)

    def _pixel_count(self, scale: Tensor) -> Operand:
        elements, channels = (ops.Size(tensor, out_type=np.int64) for tensor in (self.input_tensors[0], scale))
        return ops.Cast(elements // ops.Maximum(channels, 1), DstT=np.float32)

    def _per_channel(self, vector: Operand) -> Operand:
        if self._channel_axis == -1:
            return vector
        return ops.Reshape(vector, ops.ConcatV2([[-1], ops.Fill([ops.Rank(self.input_tensors[0]) - 2], 1)], 0))

    def _inverse_deviation(self, variance: Tensor) -> Tensor:
        """The variance of an empty batch is NaN, which must not reach the scale's gradient."""
        if self.is_training:
            variance = ops.SelectV2(self._pixel_count(variance) > 0, variance, 1).output
        return ops.Rsqrt(variance + self.epsilon).y

    def wide_inputs(self) -> list[Tensor]:
        """Return the inputs in float32."""
        return [_cast(tensor, np.dtype(np.float32)) for tensor in self.input_tensors]

    def _narrowed(self, results: list[Tensor]) -> list[Operand]:
        return [_cast(result, wanted.dtype) for result, wanted in zip(results, self.output_tensors, strict=False)]


class BatchNormOp(BatchNormSettings, registered=False):
    """Base of the three versions of batch normalisation, which `FusedBatchNormV3` describes."""

    x: Input = port(TypeVariable("T", SINGLE | dtypes.HALVES))
    scale: Input = port(TypeVariable("U", SINGLE), rank=1)
    offset: Input = port("U", rank=1)
    mean: Input = port("U", rank=1)
    variance: Input = port("U", rank=1)
    _: KW_ONLY
    exponential_avg_factor: float = 1.0
    y = output("T")
    batch_mean = output("U")
    batch_variance = output("U")
    reserve_space_1 = output("U")
    reserve_space_2 = output("U")

    @property
    def _reads_statistics(self) -> bool:
        return not self.is_training or self.exponential_avg_factor != 1

    def infer(self, x: Spec, scale: Spec, offset: Spec, mean: Spec, variance: Spec) -> list[shapes.Shape]:
        vectors = [scale, offset, mean, variance] if self._reads_statistics else [scale, offset]
        return [x.shape, *[(self._channels(x, vectors),)] * 4]

    def reference(self, *inputs: Array) -> list[Array]:
        x, scale, offset, mean, variance = map(precise, inputs)
        x, running = np.moveaxis(x, self._channel_axis, -1), [mean, variance]
        if self.is_training:
            axes, count, rate = tuple(range(x.ndim - 1)), np.prod(x.shape[:-1]), self.exponential_avg_factor
            mean = x.sum(axes) / count
            variance = np.square(x - mean).sum(axes) / count
            batch = [mean, variance * count / max(count - 1, 1)]
            running = batch if rate == 1 else [a * (1 - rate) + b * rate for a, b in zip(running, batch, strict=True)]
        elif not x.size:
            running = [np.full_like(mean, np.nan)] * 2
        y = (x - mean) / np.sqrt(variance + self.epsilon) * scale + offset
        return [np.moveaxis(y, -1, self._channel_axis), *running, mean, variance]

    def expand(self) -> list[Operand]:
        x, scale, _, mean, variance = self.wide_inputs()
        unbiased = variance
        if self.is_training:
            axes, count = self._pixel_axes(), self._pixel_count(scale)
            mean = ops.Mean(x, axes).output
            variance = ops.Mean(ops.Square(x - self._per_channel(mean)), axes).output
            unbiased = variance * (count / ops.Maximum(count - 1, 1))
        return self.results(mean, variance, unbiased, scale * self._inverse_deviation(variance))

    def results(self, mean: Tensor, variance: Tensor, unbiased: Tensor, factor: Tensor) -> list[Operand]:
        """Build the outputs from the statistics, and from the `factor` of each channel's centred pixels."""
        x, _, offset, *running = self.wide_inputs()
        if self.is_training:
            batch, rate = [mean, unbiased], self.exponential_avg_factor
            running = batch if rate == 1 else [a * (1 - rate) + b * rate for a, b in zip(running, batch, strict=True)]
        else:
            running = [ops.SelectV2(ops.Size(x, out_type=np.int64) > 0, given, np.nan).output for given in running]
        y = (x - self._per_channel(mean)) * self._per_channel(factor) + self._per_channel(offset)
        return self._narrowed([y, *running, mean, variance])

    def gradient(self, grad: Tensor | None, *others: Tensor | None) -> Gradients | None:
        """In training, the closed form passes over the images less often than the gradient of the expansion does."""
        is_only_of_y = all(other is None for other in others)
        if grad is None or not (self.is_training and is_only_of_y and self.scale.dtype == np.float32):
            return None
        statistics = self.reserve_space_1, self.reserve_space_2, self.reserve_space_2
        settings: dict[str, Any] = {"epsilon": self.epsilon, "data_format": self.data_format}
        grads = ops.FusedBatchNormGradV3(grad, self.x, self.scale, *statistics, **settings)
        return {"x": grads.x_backprop, "scale": grads.scale_backprop, "offset": grads.offset_backprop}


def _cast(tensor: Tensor, dtype: dtypes.DType) -> Tensor:
    return tensor if tensor.dtype == dtype else ops.Cast(tensor, DstT=dtype).y


class FusedBatchNorm(BatchNormOp):
    """Batch normalisation of float32 images: `FusedBatchNormV3` without half types or `reserve_space_3`."""

    x: Input = port(TypeVariable("T", SINGLE))
    scale: Input = port("T", rank=1)
    offset: Input = port("T", rank=1)
    mean: Input = port("T", rank=1)
    variance: Input = port("T", rank=1)
    batch_mean = output("T")
    batch_variance = output("T")
    reserve_space_1 = output("T")
    reserve_space_2 = output("T")


class FusedBatchNormV2(BatchNormOp):
    """Batch normalisation of float32, float16 or bfloat16 images: `FusedBatchNormV3` without `reserve_space_3`."""


class FusedBatchNormV3(BatchNormOp):
    """Batch normalisation of images or volumes (`tf.compat.v1.nn.fused_batch_norm`, PyTorch's `batch_norm`).

    For each channel, `y = (x - mean) / sqrt(variance + epsilon) * scale + offset`, computed in float32. `x` has rank 4
    or 5, with its channels last or second as `data_format` says. The other inputs have an element for each channel.

    - Without `is_training`, the given `mean` and `variance` are used, and come back as `batch_mean` and
      `batch_variance`; those are NaN if `x` is empty.
    - With `is_training`, which is the default, the batch's own mean and biased variance are used. `batch_mean` and
      `batch_variance` are then the new moving averages, `(1 - f) * given + f * batch`, of the mean and the unbiased
      variance, where `f` is `exponential_avg_factor`. If that is 1, `mean` and `variance` are not read and may be
      empty.

    `reserve_space_1` and `reserve_space_2` hold the mean and the variance that `y` was computed with, and
    `reserve_space_3` is a scalar zero.
    """

    scale: Input = port(TypeVariable("U", SINGLE | {"bfloat16"}), rank=1)
    _: KW_ONLY
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW", "NDHWC", "NCDHW"}))
    reserve_space_3 = output("U")

    def infer(self, x: Spec, scale: Spec, offset: Spec, mean: Spec, variance: Spec) -> list[shapes.Shape]:
        return [*super().infer(x, scale, offset, mean, variance), ()]

    def reference(self, *inputs: Array) -> list[Array]:
        return [*super().reference(*inputs), np.zeros(())]

    def results(self, mean: Tensor, variance: Tensor, unbiased: Tensor, factor: Tensor) -> list[Operand]:
        zero = ops.Const(value=np.zeros((), self.scale.dtype), dtype=self.scale.dtype)
        return [*super().results(mean, variance, unbiased, factor), zero]


class GlobalNormalization(Operation, registered=False):
    """What TensorFlow's first batch normalisation shares with its gradient."""

    t: Input = port(TypeVariable("T", dtypes.FLOATS), rank=4)
    m: Input = port("T", rank=1)
    v: Input = port("T", rank=1)
    _: KW_ONLY
    variance_epsilon: float
    scale_after_normalization: bool

    def _channels(self, t: Spec, *vectors: Spec) -> shapes.Size:
        sizes = (vector.size for vector in vectors)
        return shapes.merge_size("the channels of t and the lengths of the other inputs", t.dims[3], *sizes)

    def _factor(self, v: Any, gamma: Any) -> Any:
        inverse_deviation = (v + self.variance_epsilon) ** -0.5
        return inverse_deviation * gamma if self.scale_after_normalization else inverse_deviation


class BatchNormWithGlobalNormalization(GlobalNormalization):
    """Batch normalisation of NHWC images by a given mean `m` and variance `v`, as in graphs from before 2016.

    It is `(t - m) / sqrt(v + variance_epsilon) * gamma + beta`, where `gamma` needs `scale_after_normalization`.
    """

    beta: Input = port("T", rank=1)
    gamma: Input = port("T", rank=1)
    result = output("T")

    def infer(self, t: Spec, *vectors: Spec) -> shapes.Shape:
        return (*t.dims[:3], self._channels(t, *vectors))

    def _normalized(self, t: Any, m: Any, v: Any, beta: Any, gamma: Any) -> Any:
        return (t - m) * self._factor(v, gamma) + beta

    def reference(self, *inputs: Array) -> Any:
        return self._normalized(*map(precise, inputs))

    def expand(self) -> Any:
        return self._normalized(*self.input_tensors)
