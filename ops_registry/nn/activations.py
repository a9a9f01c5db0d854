"""Activation functions, and the bias addition that precedes them in a layer."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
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
from ops_registry.core.operation import detached
from ops_registry.math.elementwise import Elementwise, Unary

__all__ = [
    "BiasAdd",
    "BiasAddV1",
    "Elu",
    "LeakyRelu",
    "Relu",
    "Relu6",
    "Selu",
    "Sigmoid",
    "Softplus",
    "Softsign",
    "Tanh",
]


SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


class Sigmoid(Unary):
    """Logistic sigmoid, `1 / (1 + exp(-x))`, elementwise (`scipy.special.expit`)."""

    def reference(self, x: Array) -> Array:
        return sigmoid(precise(x))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": ops.SigmoidGrad(self.y, grad)}


class Tanh(Unary):
    """Hyperbolic tangent, elementwise."""

    reference = staticmethod(np.tanh)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": ops.TanhGrad(self.y, grad)}


class Activation(Elementwise, registered=False):
    """Base of the activation functions, `activations = f(features)`. To take other dtypes, declare `features` again."""

    features: Input = port(TypeVariable("T", dtypes.FLOATS))
    activations = output("T")


class Relu(Activation):
    """Rectified linear unit (ReLU), `max(features, 0)`, elementwise."""

    features: Input = port(TypeVariable("T", dtypes.REALS))

    def reference(self, features: Array) -> Array:
        return np.maximum(features, 0)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"features": ops.ReluGrad(grad, self.features)}


class Relu6(Activation):
    """Rectified linear unit capped at 6 (ReLU6), `min(max(features, 0), 6)`, elementwise."""

    features: Input = port(TypeVariable("T", dtypes.REALS))

    def reference(self, features: Array) -> Array:
        return np.clip(features, 0, 6)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"features": ops.Relu6Grad(grad, self.features)}


class LeakyRelu(Activation):
    """Leaky ReLU: `features` where it is positive, and `alpha * features` elsewhere.

    `alpha` is what PyTorch calls `negative_slope`.
    """

    features: Input = port(TypeVariable("T", dtypes.FLOATS, np.float32))
    _: KW_ONLY
    alpha: float = 0.2

    def reference(self, features: Array) -> Array:
        return np.where(features > 0, features, self.alpha * precise(features))

    def expand(self) -> Operand:
        return ops.SelectV2(self.features > 0, self.features, self.features * self.alpha)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"features": ops.LeakyReluGrad(grad, self.features, alpha=self.alpha)}


class Elu(Activation):
    """Exponential linear unit (ELU): `exp(features) - 1` where `features` is negative, and `features` elsewhere."""

    def reference(self, features: Array) -> Array:
        return np.where(features < 0, np.expm1(features), features)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"features": ops.EluGrad(grad, self.activations)}


class Selu(Activation):
    """Scaled exponential linear unit (SELU), which keeps a layer's mean near 0 and its variance near 1.

    It is `scale * alpha * (exp(features) - 1)` where `features` is negative, and `scale * features` elsewhere, with the
    constants `scale = 1.0507...` and `alpha = 1.6732...`.
    """

    def reference(self, features: Array) -> Array:
        x = precise(features)
        return SELU_SCALE * np.where(x < 0, SELU_ALPHA * np.expm1(x), x)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"features": ops.SeluGrad(grad, self.activations)}


class Softplus(Activation):
    """Softplus, `log(1 + exp(features))`, elementwise: a smooth ReLU, computed without overflow."""

    def reference(self, features: Array) -> Array:
        return np.logaddexp(0, precise(features))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"features": ops.SoftplusGrad(grad, self.features)}


class Softsign(Activation):
    """Softsign, `features / (1 + abs(features))`, elementwise."""

    def reference(self, features: Array) -> Array:
        return precise(features) / (1 + abs(precise(features)))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"features": ops.SoftsignGrad(grad, self.features)}


class BiasAdd(Operation):
    """Bias addition: adds the vector `bias` along the channel axis of `value` (`tf.nn.bias_add`).

    `value` has at least two axes. Its channels are the last axis for `"NHWC"` and the second for `"NCHW"`, whatever its
    rank. `bias` has one element for each channel; a single one does not broadcast.
    """

    value: Input = port(TypeVariable("T", dtypes.NUMBERS))
    bias: Input = port("T", rank=1)
    _: KW_ONLY
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW"}))
    output = output("T")

    def infer(self, value: Spec, bias: Spec) -> Dims:
        axis = channel_axis("value", value.rank, self.data_format)
        channels = shapes.merge_size("the channels of value and bias", value.dims[axis], bias.dims[0])
        return shapes.with_size(value.dims, axis, channels)

    def reference(self, value: Array, bias: Array) -> Array:
        trailing = value.ndim - 2 if self.data_format == "NCHW" else 0
        return np.asarray(value + bias.reshape(bias.shape + (1,) * trailing))

    def expand(self) -> Tensor:
        if self.data_format == "NHWC":
            return self.value + self.bias
        return self.value + ops.Reshape(self.bias, ops.ConcatV2([[-1], ops.Fill([ops.Rank(self.value) - 2], 1)], 0))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"value": grad, "bias": ops.BiasAddGrad(grad, data_format=self.data_format)}


def channel_axis(what: str, rank: int, data_format: str) -> int:
    """Return the axis that a bias lies along; `what` names the tensor in the error."""
    if rank < 2:
        raise InvalidArgumentError(f"{what} must have rank 2 or more, not {rank}")
    return 1 if data_format == "NCHW" else rank - 1


class BiasAddV1(Operation):
    """Bias addition along the last axis: the older form of `BiasAdd`, without `data_format`."""

    value: Input = port(TypeVariable("T", dtypes.NUMBERS))
    bias: Input = port("T", rank=1)
    output = output("T")

    def infer(self, value: Spec, bias: Spec) -> Dims:
        return detached(ops.BiasAdd).infer(value, bias)

    reference = staticmethod(np.add)

    def expand(self) -> Operand:
        return ops.BiasAdd(self.value, self.bias)
