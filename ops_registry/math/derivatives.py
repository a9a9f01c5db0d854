"""The ops that carry a gradient back through an elementwise op, or through a bias."""

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    NotKnown,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.math.elementwise import Elementwise

__all__ = ["ReciprocalGrad", "RsqrtGrad", "SigmoidGrad", "SqrtGrad", "TanhGrad"]


class Derivative(Elementwise, registered=False):
    """A gradient times the slope of some function. Its two inputs do not broadcast."""

    def infer(self, *inputs: Spec) -> Dims:
        names = " and ".join(port.name for port in self.schema.inputs)
        shape = shapes.merge(f"the shapes of {names}", *(spec.shape for spec in inputs))
        if shape is None:
            raise NotKnown
        return shape


class GradFromResult(Derivative, registered=False):
    """The gradient of a function's argument, given its result `y` and that result's gradient `dy`."""

    y: Input = port(TypeVariable("T", dtypes.FLOATS))
    dy: Input = port("T")
    z = output("T")


class SigmoidGrad(GradFromResult):
    """`dy * y * (1 - y)`."""

    def reference(self, y: Array, dy: Array) -> Array:
        return np.asarray(precise(dy) * precise(y) * (1 - precise(y)))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"y": grad * self.dy * (1 - 2 * self.y), "dy": SigmoidGrad(self.y, grad)}


class TanhGrad(GradFromResult):
    """`dy * (1 - y**2)`."""

    def reference(self, y: Array, dy: Array) -> Array:
        return np.asarray(precise(dy) * (1 - precise(y) ** 2))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"y": grad * self.dy * (-2 * self.y), "dy": TanhGrad(self.y, grad)}


class SqrtGrad(GradFromResult):
    """`dy / (2 * y)`, or 0 where `dy` is."""

    def reference(self, y: Array, dy: Array) -> Array:
        return np.where(dy == 0, 0, precise(dy) / (2 * precise(y)))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"y": -grad * (self.z / self.y), "dy": SqrtGrad(self.y, grad)}


class RsqrtGrad(GradFromResult):
    """`-dy * y**3 / 2`, or 0 where `dy` is."""

    def reference(self, y: Array, dy: Array) -> Array:
        return np.where(dy == 0, 0, -precise(dy) * precise(y) ** 3 / 2)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"y": grad * self.dy * (-1.5 * ops.Square(self.y)), "dy": RsqrtGrad(self.y, grad)}


class ReciprocalGrad(GradFromResult):
    """`-dy * y**2`, or 0 where `dy` is."""

    def reference(self, y: Array, dy: Array) -> Array:
        return np.where(dy == 0, 0, -precise(dy) * precise(y) ** 2)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"y": grad * self.dy * (-2 * self.y), "dy": ReciprocalGrad(self.y, grad)}
