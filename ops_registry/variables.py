"""Resource variables: values that a Session keeps between runs."""

from dataclasses import KW_ONLY

from ops_registry.arithmetic import AddN
from ops_registry.core import (
    Array,
    DTypeAttr,
    Input,
    InvalidArgumentError,
    NotKnown,
    Operand,
    Operation,
    ShapeAttr,
    Spec,
    StringsAttr,
    Tensor,
    TensorLike,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.core.arguments import graph_for
from ops_registry.core.errors import FailedPreconditionError
from ops_registry.forwarding import EnsureShape, Identity
from ops_registry.sources import constant

__all__ = ["AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp", "ReadVariableOp", "VarHandleOp"]


class VarHandleOp(Operation):
    """Names a variable. Handles with the same `shared_name` name the same one."""

    _: KW_ONLY
    dtype: DTypeAttr = attr()
    shape: ShapeAttr = attr()
    container: str = ""
    shared_name: str = ""
    debug_name: str = ""
    allowed_devices: StringsAttr = attr(default=())
    resource = output(dtypes.resource)

    stateful = True

    def infer(self) -> Spec:
        return Spec(dtypes.resource, (), content=Spec(self.dtype, self.shape))

    def reference(self) -> Array:
        raise FailedPreconditionError("a variable has no value until it is assigned one")

    @property
    def variable_name(self) -> str:
        name = self.shared_name or self.name
        return f"{self.container}/{name}" if self.container else name

    def check_same_variable(self, other: "VarHandleOp") -> None:
        """Refuse another handle of this variable that gives it another dtype or shape."""
        if (self.dtype, self.shape) != (other.dtype, other.shape):
            raise self.origin.blame(InvalidArgumentError(f"{other.name!r} declares the same variable differently"))

    @property
    def trainable(self) -> bool:
        return bool(self.attrs.get("_trainable", True))

    @property
    def initializer(self) -> "AssignVariableOp | None":
        """The node that gives the first value: by TensorFlow's convention, `<variable>/Assign`."""
        names = {f"{self.name}/Assign", f"{self.shared_name}/Assign"}
        return next(
            (op for op in self.resource.consumers if isinstance(op, AssignVariableOp) and op.name in names), None
        )


def _content(resource: Spec, dtype: dtypes.DType) -> Spec:
    if resource.content is None:
        raise NotKnown
    if resource.content.dtype != dtype:
        raise InvalidArgumentError(f"resource holds {resource.content}, not {dtypes.name_of(dtype)}")
    return resource.content


class Variable(Tensor):
    """A variable's value, as a Tensor that can also build updates."""

    __slots__ = ()

    @property
    def handle(self) -> VarHandleOp:
        op = self.op.input_tensors[0].op
        while isinstance(op, Identity):
            op = op.input.op
        if not isinstance(op, VarHandleOp):
            raise InvalidArgumentError(f"{self!r} reads {op!r}, which is not a variable's handle")
        return op

    @property
    def trainable(self) -> bool:
        return self.handle.trainable

    def assign(self, value: TensorLike, name: str = "") -> Operation:
        """Add a node that replaces the value."""
        return self._update(AssignVariableOp, value, name)

    def assign_add(self, value: TensorLike, name: str = "") -> Operation:
        """Add a node that adds to the value."""
        return self._update(AssignAddVariableOp, value, name)

    def assign_sub(self, value: TensorLike, name: str = "") -> Operation:
        """Add a node that subtracts from the value."""
        return self._update(AssignSubVariableOp, value, name)

    def _update(self, op_class: type["VariableWrite"], value: TensorLike, name: str) -> Operation:
        with self.graph.building():
            tensor = value if isinstance(value, Operand) else constant(value, self.dtype)
            return op_class(self.handle, tensor, name=name)

    def as_input(self) -> Tensor:
        """Under control dependencies the variable is read anew, so that their updates are seen."""
        if self.graph.scope.control_inputs:
            return ReadVariableOp(self.op.input_tensors[0], dtype=self.dtype).value
        return self


class ReadVariableOp(Operation):
    """A variable's value. It sees only those updates of a run that it depends on, and earlier ones."""

    resource: Input = port(dtypes.resource)
    _: KW_ONLY
    dtype: DTypeAttr = attr()
    value = output("dtype")

    stateful = True
    tensor_class = Variable

    def infer(self, resource: Spec) -> shapes.Shape:
        return _content(resource, self.dtype).shape

    def reference(self, resource: Array) -> Array:
        return resource.copy()


class VariableWrite(Operation, registered=False):
    """An update of a variable. The updates of one run happen in the order they were built.

    To a reference, a resource is an array that it changes in place.
    """

    resource: Input = port(dtypes.resource)
    value: Input = port(TypeVariable("dtype"))

    stateful = True

    def infer(self, resource: Spec, value: Spec) -> list[Spec]:
        shapes.merge("the shapes of the variable and of value", _content(resource, value.dtype).shape, value.shape)
        return []

    def updated(self, current: Tensor, value: Tensor) -> Operand:
        """Build the variable's next value."""
        raise NotImplementedError


class AssignVariableOp(VariableWrite):
    """Replaces a variable's value with one that fits its declared shape."""

    _: KW_ONLY
    validate_shape: bool = False

    def reference(self, resource: Array, value: Array) -> list[Array]:
        resource[...] = value
        return []

    def updated(self, current: Tensor, value: Tensor) -> Operand:
        declared = self.resource.spec.content
        return EnsureShape(value, shape=declared.shape if declared else None)


class AssignAddVariableOp(VariableWrite):
    """Adds to a variable."""

    def reference(self, resource: Array, value: Array) -> list[Array]:
        resource += value
        return []

    def updated(self, current: Tensor, value: Tensor) -> Operand:
        return AddN([current, value])


class AssignSubVariableOp(VariableWrite):
    """Subtracts from a variable."""

    def reference(self, resource: Array, value: Array) -> list[Array]:
        resource -= value
        return []

    def updated(self, current: Tensor, value: Tensor) -> Operand:
        return AddN([current, 0 - value])


def variable(
    initial_value: TensorLike, dtype: dtypes.DTypeLike | None = None, name: str = "", trainable: bool = True
) -> Variable:
    """Add a variable to the open graph. Each Session starts it at `initial_value`.

    The node `name` reads it; its handle and its initializer are `name/handle` and `name/Assign`.
    """
    graph = graph_for([initial_value])
    with graph.building(), graph.control_dependencies(None), graph.name_scope(name or "Variable") as prefix:
        if isinstance(initial_value, Operand):
            initial = initial_value.as_tensor()
        else:
            initial = constant(initial_value, dtype, name="initial_value")
        dtype = initial.dtype if dtype is None else dtype
        handle = VarHandleOp(dtype=dtype, shape=initial.shape, shared_name=prefix[:-1], name="handle")
        handle.attrs["_trainable"] = bool(trainable)
        AssignVariableOp(handle, initial, name="Assign")
        value = ReadVariableOp(handle, dtype=dtype, name=prefix).value
    assert isinstance(value, Variable)
    return value
