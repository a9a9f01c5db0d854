"""What the elementwise families share."""

from ops_registry import ops
from ops_registry.core import (
    Dims,
    Gradients,
    Input,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    shapes,
)


class Broadcasting(Operation, registered=False):
    """An op that applies one scalar function at each position of its broadcast inputs."""

    def infer(self, *inputs: Spec) -> Dims:
        names = " and ".join(port.name for port in self.schema.inputs)
        return shapes.broadcast(names, *(spec.dims for spec in inputs))

    def unbroadcast(self, **grads: Operand) -> Gradients:
        """Given gradients in the output's shape by port name, sum each down to its input's shape."""
        return {name: sum_to_shape_of(getattr(self, name), grad.as_tensor()) for name, grad in grads.items()}


class Elementwise(Broadcasting, registered=False):
    """One whose function is a formula that a kernel can fuse with its neighbours, or an expansion."""


class Unary(Elementwise, registered=False):
    """`y = f(x)`. A subclass that takes other dtypes declares `x` again."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))
    y = output("T")


class Binary(Elementwise, registered=False):
    """`z = f(x, y)`. A subclass that takes other dtypes declares `x` again."""

    x: Input = port(TypeVariable("T", dtypes.NUMBERS))
    y: Input = port("T")
    z = output("T")


def sum_to_shape_of(like: Tensor, grad: Tensor) -> Operand:
    """Sum `grad` over the axes along which `like` was broadcast to its shape."""
    if like.spec.size is not None and like.shape == grad.shape:
        return grad
    shape = ops.Shape(like)
    return ops.Reshape(ops.Sum(grad, ops.BroadcastGradientArgs(shape, ops.Shape(grad)).r0), shape)
