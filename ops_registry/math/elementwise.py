"""Base classes of the elementwise ops, and the gradient of broadcasting."""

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
    """Base of the ops that apply one scalar function at each position of their inputs, broadcast by NumPy's rules."""

    def infer(self, *inputs: Spec) -> Dims:
        names = " and ".join(port.name for port in self.schema.inputs)
        return shapes.broadcast(names, *(spec.dims for spec in inputs))

    def unbroadcast(self, **grads: Operand) -> Gradients:
        """Given gradients in the output's shape by port name, sum each down to its input's shape."""
        return {name: sum_to_shape_of(getattr(self, name), grad.as_tensor()) for name, grad in grads.items()}


class Elementwise(Broadcasting, registered=False):
    """A broadcasting op that has a scalar formula, which a kernel can fuse with its neighbours, or an expansion."""


class Unary(Elementwise, registered=False):
    """Base of the unary elementwise ops, `y = f(x)`. To take other dtypes, declare `x` again."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))
    y = output("T")


class Binary(Elementwise, registered=False):
    """Base of the binary elementwise ops, `z = f(x, y)`. To take other dtypes, declare `x` again."""

    x: Input = port(TypeVariable("T", dtypes.NUMBERS))
    y: Input = port("T")
    z = output("T")


def sum_to_shape_of(like: Tensor, grad: Tensor) -> Operand:
    """Sum `grad` over the axes along which `like` was broadcast to its shape."""
    if like.spec.size is not None and like.shape == grad.shape:
        return grad
    shape = ops.Shape(like)
    return ops.Reshape(ops.Sum(grad, ops.BroadcastGradientArgs(shape, ops.Shape(grad)).r0), shape)
