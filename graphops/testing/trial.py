"""One op in a graph of its own, built from arrays."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from graphops.runtime.requests import outputs_class
from graphops.runtime.session import Session
from ops_registry import Graph, Operation, Tensor, constant, ops, placeholder, variable
from ops_registry.core import Array, dtypes
from ops_registry.core.arguments import input_arrays
from ops_registry.core.fields import InputPort
from ops_registry.core.registry import as_op_class

Wiring: TypeAlias = Callable[[InputPort[Any, Any], Array], Tensor]
"""Makes the tensor that stands for an input's array."""


def constants(port: InputPort[Any, Any], array: Array) -> Tensor:
    return constant(array)


def static_shapes(port: InputPort[Any, Any], array: Array) -> Tensor:
    return constant(array) if port.static else placeholder(array.dtype, array.shape)


def unknown_data_sizes(port: InputPort[Any, Any], array: Array) -> Tensor:
    return constant(array) if port.static else unknown_sizes(port, array)


def unknown_sizes(port: InputPort[Any, Any], array: Array) -> Tensor:
    return placeholder(array.dtype, [None] * array.ndim)


def unknown_ranks(port: InputPort[Any, Any], array: Array) -> Tensor:
    return placeholder(array.dtype)


class Call:
    """A builder's arguments, as an array for each input tensor and the attrs."""

    def __init__(self, op_class: type[Operation], arguments: Mapping[str, Any]) -> None:
        bound = op_class.schema.bind(op_class.type, (), dict(arguments))
        self.op_class = op_class
        self.attrs = {field.name: bound[field.name] for field in op_class.schema.attrs}
        self.inputs = input_arrays(op_class.schema, bound)

    def arguments(self, convert: Callable[[InputPort[Any, Any], Array], Any]) -> dict[str, Any]:
        """Return the builder's arguments, with each input converted."""
        groups: dict[str, list[Any]] = {port.name: [] for port in self.op_class.schema.inputs}
        for port, array in self.inputs:
            groups[port.name].append(convert(port, array))
        ports = self.op_class.schema.inputs
        return {port.name: groups[port.name] if port.count else groups[port.name][0] for port in ports} | self.attrs


class Trial:
    """The op of a call, on tensors that `wiring` makes. A resource port gets a variable.

    `results` names its outputs, and the variables as they are after it has run.
    """

    def __init__(self, call: Call, wiring: Wiring) -> None:
        def wire(port: InputPort[Any, Any], array: Array) -> Tensor:
            return variable(array).handle.resource if holds_variable(port) else wiring(port, array)

        with Graph() as self.graph:
            self.op = op = call.op_class(**call.arguments(wire), name=call.op_class.type)
            self.results = dict(zip(output_labels(op), op.output_tensors, strict=True))
            with self.graph.control_dependencies([op]):
                for (port, array), tensor in zip(call.inputs, op.input_tensors, strict=True):
                    if holds_variable(port):
                        self.results[port.name] = ops.ReadVariableOp(tensor, dtype=array.dtype).value

    def feeds(self, arrays: list[Array]) -> dict[str, Array]:
        """Given an array for each input, return those that must be fed."""
        pairs = zip(self.op.input_tensors, arrays, strict=True)
        return {tensor.name: array for tensor, array in pairs if isinstance(tensor.op, ops.Placeholder)}

    def run(self, session: Session, arrays: list[Array]) -> dict[str, Array]:
        """Run by names, so `session` may be of a copy of the graph."""
        fetches = {label: tensor.name for label, tensor in self.results.items()}
        results: dict[str, Array] = session.run([fetches, self.op.name], self.feeds(arrays))[0]
        return results


def holds_variable(port: InputPort[Any, Any]) -> bool:
    return port.fixed_dtype is not None and port.fixed_dtype == dtypes.resource


def output_labels(op: Operation) -> list[str]:
    """Return each output's port name, with its position if the port is a list."""
    labels = []
    for port, group in zip(op.schema.outputs, op.schema.by_output(op.output_tensors, op.attrs), strict=True):
        labels += [f"{port.name}:{position}" for position in range(len(group))] if port.count else [port.name]
    return labels


def run_op(op: type[Operation] | str, /, *, device: str = "cpu", **inputs_and_attrs: Any) -> Any:
    """Run one op on arrays, on its kernel, and return its outputs as a named tuple.

    >>> run_op("MatMul", a=[[1, 2]], b=[[3, 4]], transpose_b=True)
    MatMul(product=array([[11]], dtype=int32))
    """
    call = Call(as_op_class(op), inputs_and_attrs)
    trial = Trial(call, static_shapes)
    outputs = Session(trial.graph, device, optimize=False).run(
        list(trial.op.output_tensors), trial.feeds([array for _, array in call.inputs])
    )
    return outputs_class(trial.op)(*trial.op.schema.by_output(outputs, trial.op.attrs))
