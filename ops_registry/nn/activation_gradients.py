"""The gradient ops of the activation functions and of BiasAdd."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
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
)
from ops_registry.math.derivatives import Derivative
from ops_registry.nn.activations import SELU_ALPHA, SELU_SCALE, channel_axis, sigmoid

__all__ = [
    "BiasAddGrad",
    "EluGrad",
    "LeakyReluGrad",
    "Relu6Grad",
    "ReluGrad",
    "SeluGrad",
    "SoftplusGrad",
    "SoftsignGrad",
]


class GradFromFeatures(Derivative, registered=False):
    """Base of the activation gradients that take the activation's input, `features`, and its output's `gradients`."""

    gradients: Input = port(TypeVariable("T", dtypes.FLOATS))
    features: Input = port("T")
    backprops = output("T")


class ReluGrad(GradFromFeatures):
    """Gradient of `Relu`: `gradients` where `features` is positive, and 0 elsewhere."""

    gradients: Input = port(TypeVariable("T", dtypes.REALS))

    def reference(self, gradients: Array, features: Array) -> Array:
        return gradients * (features > 0)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"gradients": ReluGrad(grad, self.features), "features": ops.ZerosLike(self.features)}


class Relu6Grad(GradFromFeatures):
    """Gradient of `Relu6`: `gradients` where `0 < features < 6`, and 0 elsewhere."""

    gradients: Input = port(TypeVariable("T", dtypes.REALS))

    def reference(self, gradients: Array, features: Array) -> Array:
        return gradients * ((features > 0) & (features < 6))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"gradients": Relu6Grad(grad, self.features), "features": ops.ZerosLike(self.features)}


class LeakyReluGrad(GradFromFeatures):
    """Gradient of `LeakyRelu`: `gradients` where `features` is positive, and `alpha * gradients` elsewhere."""

    gradients: Input = port(TypeVariable("T", dtypes.FLOATS, np.float32))
    _: KW_ONLY
    alpha: float = 0.2

    def reference(self, gradients: Array, features: Array) -> Array:
        return np.where(features > 0, gradients, self.alpha * precise(gradients))

    def expand(self) -> Operand:
        return ops.SelectV2(self.features > 0, self.gradients, self.gradients * self.alpha)

    def gradient(self, grad: Tensor) -> Gradients:
        return {
            "gradients": LeakyReluGrad(grad, self.features, alpha=self.alpha),
            "features": ops.ZerosLike(self.features),
        }


class SoftplusGrad(GradFromFeatures):
    """Gradient of `Softplus`: `gradients * sigmoid(features)`."""

    def reference(self, gradients: Array, features: Array) -> Array:
        return precise(gradients) * sigmoid(precise(features))

    def gradient(self, grad: Tensor) -> Gradients:
        return {
            "gradients": SoftplusGrad(grad, self.features),
            "features": ops.SigmoidGrad(ops.Sigmoid(self.features), grad * self.gradients),
        }


class SoftsignGrad(GradFromFeatures):
    """Gradient of `Softsign`: `gradients / (1 + abs(features)) ** 2`."""

    def reference(self, gradients: Array, features: Array) -> Array:
        return np.asarray(precise(gradients) / (1 + abs(precise(features))) ** 2)

    def gradient(self, grad: Tensor) -> Gradients:
        slope = -2 * self.backprops * ops.Sign(self.features) / (1 + abs(self.features))
        return {"gradients": SoftsignGrad(grad, self.features), "features": grad * slope}


class GradFromOutputs(Derivative, registered=False):
    """Base of the activation gradients that take the activation's `outputs`, and the `gradients` of those."""

    gradients: Input = port(TypeVariable("T", dtypes.FLOATS))
    outputs: Input = port("T")
    backprops = output("T")


class EluGrad(GradFromOutputs):
    """Gradient of `Elu`, from its `outputs`: `gradients * (outputs + 1)` where they are negative, else `gradients`."""

    def reference(self, gradients: Array, outputs: Array) -> Array:
        return precise(gradients) * np.where(outputs < 0, precise(outputs) + 1, 1)

    def gradient(self, grad: Tensor) -> Gradients:
        slope = ops.SelectV2(self.outputs < 0, self.gradients, 0)
        return {"gradients": EluGrad(grad, self.outputs), "outputs": grad * slope}


class SeluGrad(GradFromOutputs):
    """Gradient of `Selu`, from its `outputs`.

    With the constants of `Selu`, it is `gradients * (outputs + scale * alpha)` where `outputs` is negative, and
    `gradients * scale` elsewhere.
    """

    def reference(self, gradients: Array, outputs: Array) -> Array:
        return precise(gradients) * np.where(outputs >= 0, SELU_SCALE, precise(outputs) + SELU_SCALE * SELU_ALPHA)

    def gradient(self, grad: Tensor) -> Gradients:
        slope = ops.SelectV2(self.outputs < 0, self.gradients, 0)
        return {"gradients": SeluGrad(grad, self.outputs), "outputs": grad * slope}


class BiasAddGrad(Operation):
    """Gradient of `BiasAdd` with respect to the bias: the sum of `out_backprop` over all axes but the channels."""

    out_backprop: Input = port(TypeVariable("T", dtypes.NUMBERS))
    _: KW_ONLY
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW"}))
    output = output("T")

    def infer(self, out_backprop: Spec) -> Dims:
        if out_backprop.shape is None:
            return (None,)
        return (out_backprop.dims[channel_axis("out_backprop", out_backprop.rank, self.data_format)],)

    def reference(self, out_backprop: Array) -> Array:
        channels = channel_axis("out_backprop", out_backprop.ndim, self.data_format)
        others = tuple(axis for axis in range(out_backprop.ndim) if axis != channels)
        return np.asarray(precise(out_backprop).sum(others)).astype(out_backprop.dtype)

    def expand(self) -> Operand:
        rank = ops.Rank(self.out_backprop)
        if self.data_format == "NHWC":
            return ops.Sum(self.out_backprop, ops.Range(0, rank - 1, 1))
        return ops.Sum(self.out_backprop, ops.ConcatV2([[0], ops.Range(2, rank, 1)], 0))
