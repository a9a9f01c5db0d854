"""A Region: nodes whose kernels are chosen, and which can be written on a tape for any shapes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphops.cpu.device import Cpu
from graphops.internal_ops.control_flow import LoweredControlFlow, LoweredIf, LoweredLoop
from graphops.internal_ops.shape_check import Check
from graphops.passes.control_flow.lowering import defer_error
from graphops.passes.pipeline import schedule_subgraph
from graphops.passes.staging import Placement, shape_determining, side_by_side
from graphops.runtime.loops.jumps import JumpingIf, JumpingLoop
from graphops.runtime.loops.subgraphs import IrregularError
from graphops.runtime.loops.unrolling import UnrolledIf, UnrolledLoop
from graphops.steps.buffers import Buffer
from graphops.steps.device import Device, Editable
from graphops.steps.dispatch import Bind
from graphops.steps.writer import Writer, is_bookkeeping
from ops_registry import GraphOpsError, InvalidArgumentError, Operation, ResourceExhaustedError, Tensor, ops
from ops_registry.core import Array, NotKnown, Spec
from ops_registry.core.inference import evaluate, infer_outputs
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.registry import OP_TYPES


def constant_value(op: ops.Const) -> Array:
    """Return a constant's elements in row-major order."""
    try:
        return np.asarray(op.value.array, order="C")
    except MemoryError:
        raise op.origin.blame(ResourceExhaustedError(f"there is no memory for {op.output.spec}")) from None
    except GraphOpsError as error:
        raise op.origin.blame(error) from None


class Nodes:
    """Nodes in the order they run, from `inputs` to `outputs`."""

    def __init__(self, operations: Sequence[Operation], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.operations, self.inputs, self.outputs = operations, inputs, outputs
        read = dict.fromkeys([*(tensor for op in operations for tensor in op.input_tensors), *outputs])
        self.constants = {tensor: constant_value(tensor.op) for tensor in read if isinstance(tensor.op, ops.Const)}


class Region(Nodes):
    """Scheduled nodes with their kernels: a whole segment, or one subgraph of a loop or a branch within it.

    Its shapes all follow from those of its inputs, and from the values of the `shape_determining` ones.
    """

    def __init__(
        self, places: Mapping[Operation, Placement], inputs: Sequence[Tensor], outputs: Sequence[Tensor], device: Device
    ) -> None:
        super().__init__(list(places), inputs, outputs)
        self.subgraphs: dict[Operation, dict[str, Region]] = {
            op: {name: _subgraph_region(op, name, device) for name in op.subgraphs}
            for op in places
            if isinstance(op, LoweredControlFlow)
        }
        self._places, self._needed, self._groups = places, set(outputs), side_by_side(places)
        self._constants = {tensor: device.constant(array) for tensor, array in self.constants.items()}
        self._binds: dict[Operation, Bind] = {}  # A node that is wanted only for its shape gets no kernel.
        for op, place in reversed([*places.items()]):
            check_deadline()
            if place is Placement.TAPE and (op.stateful or not self._needed.isdisjoint(op.output_tensors)):
                subgraphs = self.subgraphs.get(op)
                self._binds[op] = (
                    device.choose_kernels(op) if subgraphs is None else _control_flow_binder(op, subgraphs, device)
                )
                self._needed.update(op.input_tensors)
        self.shape_determining = shape_determining(places, inputs)
        self.editable: set[Editable] = {kernel for op in self._binds if (kernel := device.editable_kernel(op))}
        self.editable.update(
            *(subgraph.editable for subgraphs in self.subgraphs.values() for subgraph in subgraphs.values())
        )

    def enter(self, inputs: Iterable[Buffer]) -> dict[Tensor, Buffer]:
        """Return the buffers that the nodes start from."""
        return self._constants | dict(zip(self.inputs, inputs, strict=True))

    def write(self, tape: Writer, inputs: Iterable[Buffer]) -> list[Buffer]:
        """Add all the nodes' steps, and return the outputs."""
        self.write_nodes(tape, buffers := self.enter(inputs), self._groups)
        return [buffers[tensor] for tensor in self.outputs]

    def write_nodes(self, tape: Writer, buffers: dict[Tensor, Buffer], groups: Iterable[Sequence[Operation]]) -> None:
        """Add the steps of some nodes that `side_by_side` has grouped, and their outputs to `buffers`."""
        for group in groups:
            if len(group) == 1:
                self._write_node(tape, buffers, group[0])
            else:
                tape.origin = group[0].origin
                tape.fork([partial(self._write_node, tape, buffers, op) for op in group])

    def _place(self, op: Operation, outputs: list[Buffer], buffers: dict[Tensor, Buffer]) -> None:
        """Let a subclass put a node's outputs elsewhere than in the arena."""

    def _write_node(self, tape: Writer, buffers: dict[Tensor, Buffer], op: Operation) -> None:
        tape.origin = op.origin
        buffers.update(zip(op.output_tensors, self._bind_node(tape, op, buffers), strict=True))

    def _bind_node(self, tape: Writer, op: Operation, buffers: dict[Tensor, Buffer]) -> list[Buffer]:
        inputs = [buffers[tensor] for tensor in op.input_tensors]
        if isinstance(op, Check):
            infer_outputs(op.checked, inputs)
            return []
        outputs: list[Buffer] = []
        if op in self.subgraphs:  # Only binding its subgraphs tells its shapes.
            tape.begin(op, inputs, outputs)
            self._binds[op](tape, inputs, outputs)
            return outputs
        specs = infer_outputs(op, inputs)
        if self._places[op] is Placement.BINDING or (tape.folds_integers and _is_foldable(op, inputs, specs)):
            known = all(spec.has_value for spec in specs)
            values = [spec.array for spec in specs] if known else evaluate(op, [buffer.array for buffer in inputs])
            return [tape.constant(value) for value in values]
        try:
            for spec, tensor in zip(specs, op.output_tensors, strict=True):
                outputs.append(tape.allocate(spec.dtype, spec.concrete_shape, tensor in self._needed))
        except NotKnown:
            error = InvalidArgumentError("a kernel needs `infer` to give whole shapes for real inputs")
            raise op.origin.blame(error) from None
        if op in self._binds:
            self._place(op, outputs, buffers)
            tape.begin(op, inputs, outputs)
            self._binds[op](tape, *op.schema.by_input(inputs, op.attrs), *op.schema.by_output(outputs, op.attrs))
            tape.end()
        return outputs


def _subgraph_region(op: LoweredControlFlow, name: str, device: Device) -> Region:
    """A subgraph whose constants or kernels cannot be loaded fails only the runs that reach it."""

    def build() -> Region:
        subgraph = op.subgraphs[name]
        return Region(schedule_subgraph(op, name, device), subgraph.inputs, subgraph.outputs, device)

    try:
        return build()
    except GraphOpsError as error:
        defer_error(op, name, error)
    return build()


def _control_flow_binder(op: Operation, subgraphs: Mapping[str, Region], device: Device) -> Bind:
    """Return a function of a tape, the inputs' buffers, and a list to which it adds the outputs'."""
    assert isinstance(op, LoweredLoop | LoweredIf)
    writer: Any
    if isinstance(device, Cpu):
        writer = JumpingLoop(op, subgraphs, device) if isinstance(op, LoweredLoop) else JumpingIf(op, subgraphs)
    else:
        writer = UnrolledLoop(op, subgraphs, device) if isinstance(op, LoweredLoop) else UnrolledIf(op, subgraphs)

    def bind(tape: Writer, inputs: Sequence[Buffer], outputs: list[Buffer]) -> None:
        try:
            outputs += writer.write(tape, inputs)
        except (GraphOpsError, IrregularError):
            raise IrregularError(op) from None

    return bind


def _is_foldable(op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Spec]) -> bool:
    is_pure = op.built_in and op.type in OP_TYPES and not op.stateful
    return is_pure and is_bookkeeping([*inputs, *outputs]) and all(buffer.has_value for buffer in inputs)
