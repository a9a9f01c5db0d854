"""The normalization layers, which bring features to mean 0 and variance 1, and then scale and shift them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from graphops import functional
from graphops.functional.arguments import as_tensor, narrowed, rank_of, without_halves
from graphops.functional.statistics import moments
from graphops.nn import initializers
from graphops.nn.layer import Layer
from graphops.nn.masks import real_steps
from graphops.nn.settings import check_fraction, check_range
from graphops.nn.weights import ForeignWeights
from ops_registry import InvalidArgumentError, Operation, Tensor, Variable, ops
from ops_registry.core import Array, TensorLike
from ops_registry.core.dtypes import DTypeLike


class Norm(Layer):
    """What the normalization layers share: a `scale` and an `offset` for each feature of the last axis."""

    def __init__(self, features: int, *, epsilon: float = 1e-5, name: str = "", dtype: DTypeLike = np.float32) -> None:
        check_range("epsilon", epsilon)
        super().__init__(name, dtype=dtype, features=features)
        self.features, self.epsilon = features, epsilon
        self.scale = self._variable("scale", initializers.constant(1), features)
        self.offset = self._variable("offset", initializers.constant(0), features)

    def _features(self, x: TensorLike) -> Tensor:
        x = as_tensor(x, self.dtype)
        return self._input("x", x, [*[None] * (rank_of(x) - 1), self.features])

    def _normalized(self, x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        """The statistics are in float32 at least."""
        standard = narrowed((without_halves(x) - mean) * ops.Rsqrt(variance + self.epsilon), x)
        return standard * self.scale + self.offset

    def _from_pytorch(self, weights: ForeignWeights) -> Iterator[Array]:
        yield weights.named("weight", self.features)
        yield weights.named("bias", self.features)


class LayerNorm(Norm):
    """Layer normalization: each position is normalized by the mean and the variance of its own features.

    Args:
        features: The size of the last axis.
        epsilon: Added to the variance. The default is PyTorch's; Keras's is 1e-3.
        name: The prefix of the names of its nodes, by default the name of its class.
        dtype: The float dtype of its variables and inputs.
    """

    def __call__(self, x: TensorLike) -> Tensor:
        """Return `x`, of shape `[..., features]`, normalized."""
        with self._calling():
            x = self._features(x)
            return self._normalized(x, *moments(without_halves(x), -1))


class BatchNorm(Norm):
    """Batch normalization: each feature is normalized by its mean and its variance over all the other axes.

    In training those are the batch's own, and a run that computes the result also moves the running `mean` and
    `variance` toward them. Otherwise the running ones are used. They are variables that are not trainable.

    Args:
        features: The size of the last axis (the number of channels).
        momentum: The weight of a new batch in the running statistics, as in PyTorch. Keras's is 1 minus this.
        epsilon: Added to the variance. The default is PyTorch's; Keras's is 1e-3.
        name: The prefix of the names of its nodes, by default the name of its class.
        dtype: The float dtype of its variables and inputs.
    """

    def __init__(
        self,
        features: int,
        *,
        momentum: float = 0.1,
        epsilon: float = 1e-5,
        name: str = "",
        dtype: DTypeLike = np.float32,
    ) -> None:
        check_fraction("momentum", momentum)
        super().__init__(features, epsilon=epsilon, name=name, dtype=dtype)
        self.momentum = momentum
        self.mean = self._variable("mean", initializers.constant(0), features, trainable=False)
        self.variance = self._variable("variance", initializers.constant(1), features, trainable=False)

    def __call__(
        self,
        x: TensorLike,
        *,
        lengths: TensorLike | None = None,
        is_real: TensorLike | None = None,
        is_padding: TensorLike | None = None,
        training: bool = False,
    ) -> Tensor:
        """Return `x` normalized. Padding is left out of the statistics, and its outputs are zero.

        Args:
            x: `[batch, ..., features]`. With padding, it is `[batch, time, ..., features]`.
            lengths: The number of real steps in each row, if the padding is on the right.
            is_real: A mask, `[batch, time]`, that is True on real steps.
            is_padding: A mask, `[batch, time]`, that is True on padding.
            training: Use the batch's statistics, and update the running ones.
        """
        with self._calling():
            x = self._features(x)
            real = real_steps(x, lengths, is_real, is_padding)
            if rank_of(x) < (2 if real is None else 3):
                raise InvalidArgumentError(f"{self!r} needs x to have a batch axis, and a time axis if it is padded")
            if real is not None:
                real = functional.expand_dims(real, range(2, rank_of(x)))
                x = functional.where(real, x, 0)  # Padding may hold NaN.
            elif training and rank_of(x) in (4, 5) and self.dtype == np.float32:
                return self._fused(x)
            stored = without_halves(self.mean), without_halves(self.variance)
            y = self._normalized(x, *(self._observed(without_halves(x), real) if training else stored))
            return y if real is None else functional.where(real, y, 0)

    def _fused(self, x: Tensor) -> Tensor:
        """Train on images or volumes through the one op, whose gradient has a closed form."""
        unread, layout = np.zeros(0, np.float32), "NHWC" if rank_of(x) == 4 else "NDHWC"
        op = ops.FusedBatchNormV3(x, self.scale, self.offset, unread, unread, epsilon=self.epsilon, data_format=layout)
        total = (functional.size(x) // self.features).astype(x.dtype)
        with self.graph.innermost().control_dependencies(self._updates(op.batch_mean, op.batch_variance, total)):
            return ops.Identity(op.y).output

    def _observed(self, x: Tensor, is_real: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the batch's mean and variance, which wait for the updates of the running ones."""
        mean, variance = map(functional.ravel, moments(x, range(rank_of(x) - 1), is_real))
        if is_real is None:
            count = functional.size(x) // self.features
        else:
            count = functional.sum(is_real) * functional.prod(functional.shape(x)[2:-1])
        total = count.astype(x.dtype)
        unbiased = variance * (total / (total - 1))
        with self.graph.innermost().control_dependencies(self._updates(mean, unbiased, total)):
            return ops.Identity(mean).output, ops.Identity(variance).output

    def _updates(self, mean: Tensor, unbiased: Tensor, total: Tensor) -> list[Operation]:
        return [self._update(self.mean, mean, total > 0), self._update(self.variance, unbiased, total > 1)]

    def _update(self, running: Variable, observed: Tensor, is_known: Tensor) -> Operation:
        """Move a running statistic. Its read waits for an empty update, so as to see those of earlier calls."""
        with self.graph.innermost().control_dependencies([running.assign_add(np.zeros(self.features))]):
            step = (observed - without_halves(running)) * self.momentum
            return running.assign_add(functional.where(is_known, step, 0).astype(self.dtype))

    def _from_pytorch(self, weights: ForeignWeights) -> Iterator[Array]:
        yield from super()._from_pytorch(weights)
        yield weights.named("running_mean", self.features)
        yield weights.named("running_var", self.features)
        if "num_batches_tracked" in weights:
            weights.named("num_batches_tracked")
