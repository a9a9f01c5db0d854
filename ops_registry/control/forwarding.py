"""Identity ops and `NoOp`, which compute nothing, but name a tensor, order nodes or check a shape."""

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
    """No-op: a node without inputs or outputs. Running it runs its control inputs, so it groups them (`tf.group`)."""

    def infer(self) -> list[Spec]:
        return []

    def reference(self) -> list[Array]:
        return []

    def expand(self) -> list[Tensor]:
        return []


class Forwarding(Operation, registered=False):
    """Base of the ops whose output is their input."""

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
    """Identity: forwards its input unchanged, to give it a name or control inputs (`tf.identity`)."""


class IdentityN(Operation):
    """Identity of a list of tensors, of any dtypes: forwards each unchanged (`tf.identity_n`)."""

    input: Inputs = port(TypeList("T", dtypes.ANY))
    output = outputs(TypeList("T"))

    def infer(self, input: tuple[Spec, ...]) -> tuple[Spec, ...]:
        return input

    def reference(self, input: tuple[Array, ...]) -> tuple[Array, ...]:
        return input

    def expand(self) -> tuple[Tensor, ...]:
        return self.input


class StopGradient(Forwarding):
    """Stop-gradient: an identity that differentiation treats as a constant (`tf.stop_gradient`, `torch.detach`)."""

    def gradient(self, grad: Tensor) -> Gradients:
        return {}


class EnsureShape(Forwarding):
    """Shape assertion: an identity that fails unless its input fits `shape` (`tf.ensure_shape`).

    The output's static shape combines what the input's and `shape` tell.
    """

    _: KW_ONLY
    shape: ShapeAttr = attr()

    def infer(self, input: Spec) -> shapes.Shape:
        return shapes.merge("the shape of input and the attr shape", input.shape, self.shape)


class PlaceholderWithDefault(Forwarding):
    """Placeholder with a default: gives `input`, unless a run feeds its output a value that fits `shape`."""

    input: Input = port(TypeVariable("dtype"))
    _: KW_ONLY
    shape: ShapeAttr = attr()
    output = output("dtype")

    def infer(self, input: Spec) -> shapes.Shape:
        shapes.merge("the shape of input and the attr shape", input.shape, self.shape)
        return self.shape


class GuaranteeConst(Forwarding):
    """Identity by which the graph's author promises that a tensor never changes (`tf.guarantee_const`)."""


class Copy(Forwarding):
    """Identity that TensorFlow's debugger inserts. Its attrs have no effect."""

    _: KW_ONLY
    tensor_name: str = ""
    debug_ops_spec: StringsAttr = attr(default=())


class CopyHost(Copy):
    """Identity that TensorFlow's debugger inserts for a tensor in host memory. Its attrs have no effect."""


class DeepCopy(Operation):
    """Copy of a tensor. No op here changes its input, so this is an identity."""

    x: Input = port(TypeVariable("T"))
    y = output("T")

    def infer(self, x: Spec) -> Spec:
        return x

    def reference(self, x: Array) -> Array:
        return x

    def expand(self) -> Tensor:
        return self.x
