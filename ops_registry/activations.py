"""The activations of neural networks, and the bias before them."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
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
from ops_registry.elementwise import Elementwise, Unary
from ops_registry.filling import Fill
from ops_registry.joining import ConcatV2
from ops_registry.shaping import Rank, Reshape

__all__ = ["BiasAdd", "Relu", "Sigmoid", "Tanh"]


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


class Sigmoid(Unary):
    """`1 / (1 + exp(-x))`."""

    def reference(self, x: Array) -> Array:
        return sigmoid(precise(x))


class Tanh(Unary):
    """The hyperbolic tangent."""

    reference = staticmethod(np.tanh)


class Relu(Elementwise):
    """`max(features, 0)`."""

    features: Input = port(TypeVariable("T", dtypes.REALS))
    activations = output("T")

    def reference(self, features: Array) -> Array:
        return np.maximum(features, 0)


class BiasAdd(Operation):
    """Adds `bias` along the channel axis: the last for "NHWC", the second for "NCHW"."""

    value: Input = port(TypeVariable("T", dtypes.NUMBERS))
    bias: Input = port("T", rank=1)
    _: KW_ONLY
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW"}))
    output = output("T")

    def infer(self, value: Spec, bias: Spec) -> Dims:
        if value.rank < 2:
            raise InvalidArgumentError(f"value must have rank 2 or more, not {value.rank}")
        axis = 1 if self.data_format == "NCHW" else value.rank - 1
        channels = shapes.merge_size("the channels of value and bias", value.dims[axis], bias.dims[0])
        return shapes.with_size(value.dims, axis, channels)

    def reference(self, value: Array, bias: Array) -> Array:
        trailing = value.ndim - 2 if self.data_format == "NCHW" else 0
        return np.asarray(value + bias.reshape(bias.shape + (1,) * trailing))

    def expand(self) -> Tensor:
        if self.data_format == "NHWC":
            return self.value + self.bias
        return self.value + Reshape(self.bias, ConcatV2([[-1], Fill([Rank(self.value) - 2], 1)], 0))
