"""Ops that compute nothing: they name, order or check."""

from dataclasses import KW_ONLY

from ops_registry.core import (
    Array,
    Gradients,
    Input,
    Inputs,
    Operation,
    ShapeAttr,
    Spec,
    StringsAttr,
    Tensor,
    TypeList,
    TypeVariable,
    attr,
    dtypes,
    output,
    outputs,
    port,
    shapes,
)

__all__ = [
    "Copy",
    "CopyHost",
    "DeepCopy",
    "EnsureShape",
    "GuaranteeConst",
    "Identity",
    "IdentityN",
    "NoOp",
    "PlaceholderWithDefault",
    "StopGradient",
]

T = TypeVariable("T", dtypes.ANY)


class NoOp(Operation):
    """Does nothing; running it runs its control inputs."""

    def infer(self) -> list[Spec]:
        return []

    def reference(self) -> list[Array]:
        return []

    def expand(self) -> list[Tensor]:
        return []


class Forwarding(Operation, registered=False):
    """An op whose output is its input."""

    input: Input = port(T)
    output = output(T)

    def infer(self, input: Spec) -> Spec | shapes.Shape:
        return input

    def reference(self, input: Array) -> Array:
        return input

    def expand(self) -> Tensor:
        return self.input

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": grad}


class Identity(Forwarding):
    """Its input, under another name."""


class IdentityN(Operation):
    """Its inputs, once all of them are there."""

    input: Inputs = port(TypeList("T", dtypes.ANY))
    output = outputs(TypeList("T"))

    def infer(self, input: tuple[Spec, ...]) -> tuple[Spec, ...]:
        return input

    def reference(self, input: tuple[Array, ...]) -> tuple[Array, ...]:
        return input

    def expand(self) -> tuple[Tensor, ...]:
        return self.input


class StopGradient(Forwarding):
    """Its input, which differentiation takes for a constant."""

    def gradient(self, grad: Tensor) -> Gradients:
        return {}


class EnsureShape(Forwarding):
    """Its input, which must have a shape compatible with `shape`."""

    _: KW_ONLY
    shape: ShapeAttr = attr()

    def infer(self, input: Spec) -> shapes.Shape:
        return shapes.merge("the shape of input and the attr shape", input.shape, self.shape)


class PlaceholderWithDefault(Forwarding):
    """Its input, unless a run feeds it a value of the given `shape`."""

    input: Input = port(TypeVariable("dtype"))
    _: KW_ONLY
    shape: ShapeAttr = attr()
    output = output("dtype")

    def infer(self, input: Spec) -> shapes.Shape:
        shapes.merge("the shape of input and the attr shape", input.shape, self.shape)
        return self.shape


class GuaranteeConst(Forwarding):
    """Its input, which the graph's author promises never changes."""


class Copy(Forwarding):
    """Its input. TensorFlow's debugger adds such nodes."""

    _: KW_ONLY
    tensor_name: str = ""
    debug_ops_spec: StringsAttr = attr(default=())


class CopyHost(Copy):
    """Copy, for a tensor that TensorFlow keeps off its accelerator."""


class DeepCopy(Operation):
    """Its input. No op overwrites another's, so nothing need be copied."""

    x: Input = port(TypeVariable("T"))
    y = output("T")

    def infer(self, x: Spec) -> Spec:
        return x

    def reference(self, x: Array) -> Array:
        return x

    def expand(self) -> Tensor:
        return self.x
