"""The fallback for a LoweredLoop or a LoweredIf: Python steps through it, if its shapes do not fit a tape."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.control_flow import LoweredControlFlow, LoweredIf, LoweredLoop
from graphops.internal_ops.sequence_blocks import SequenceBlock
from graphops.passes.invariants import split_invariant
from graphops.passes.projections import nodes_by_block
from graphops.runtime.context import Runner
from graphops.runtime.state.values import State
from graphops.steps.device import Device
from graphops.steps.memory import check_fits_in_memory
from ops_registry import GraphOpsError, InvalidArgumentError, ResourceExhaustedError, Tensor
from ops_registry.control.functional import truth
from ops_registry.core import Array, Spec, shapes
from ops_registry.core.inference import infer_outputs
from ops_registry.core.limits.deadline import check_deadline

MakeRunner: TypeAlias = Callable[[Computation], Runner]


def stepper(op: LoweredControlFlow, make: MakeRunner, device: Device) -> Runner:
    """Return a function from the node's inputs to its outputs. `make` gives one for a subgraph."""
    if isinstance(op, LoweredLoop):
        return _LoopStepper(op, make, device)
    assert isinstance(op, LoweredIf)
    branch = cache(lambda name: make(op.subgraphs[name]))

    def choose(inputs: Sequence[Array], state: State) -> list[Array]:
        taken = [*(truth(np.asarray(flag)) for flag in op.conditions(inputs)), True].index(True)
        name = list(op.subgraphs)[taken]
        return branch(name)(op.captured(name, inputs), state)

    return choose


class _BlockStepper:
    """Gives a loop's body the `outputs` that come of a SequenceBlock, which are computed anew only when it moves."""

    def __init__(
        self, op: SequenceBlock, body: Computation, derived: Sequence[Tensor], make: MakeRunner, device: Device
    ) -> None:
        self._op, self._keep, self.outputs = op, device.keep, [op.offset, op.block, *derived]
        self._operands = make(Computation(body.graph, body.inputs, [op.sequence, op.index]))
        self._derive = make(Computation(body.graph, [*body.inputs, op.block], list(derived)))

    def follower(self, state: State) -> Callable[[Sequence[Array]], list[Array]]:
        """Return a function from each step's inputs to the outputs, for one run of the loop."""
        op, on_host, start, kept = self._op, None, None, list[Array]()

        def follow(inputs: Sequence[Array]) -> list[Array]:
            nonlocal on_host, start, kept
            sequence, index = self._operands(inputs, state)
            if on_host is None:
                infer_outputs(op, [Spec(array.dtype, array.shape) for array in (sequence, index)])
                on_host = np.asarray(sequence)
            blocking = op.blocking(on_host.shape)
            try:
                first, offset = blocking.locate(int(np.asarray(index)))
            except GraphOpsError as error:
                raise op.origin.blame(error) from None
            if first != start:
                block = self._keep(on_host.take(range(first, first + blocking.span), op.axis))
                start, kept = first, [block, *self._derive([*inputs, block], state)]
            return [np.array(offset, np.int32), *kept]

        return follow


class _LoopStepper:
    """Runs a LoweredLoop with a program each for its test, its loop-invariant work and the rest of its body."""

    def __init__(self, op: LoweredLoop, make: MakeRunner, device: Device) -> None:
        self._keep, body = device.keep, op.subgraphs["body"]
        once = split_invariant(body, op.fixed_inputs("body"))
        self._op, self._test, self._once = op, make(op.subgraphs["test"]), make(once)
        owners = nodes_by_block(body.operations(), op.fixed_inputs("body"))
        body = replace(body, inputs=[*body.inputs, *once.outputs])
        rest = [node for node in body.operations() if node not in owners]
        read = dict.fromkeys([*(tensor for node in rest for tensor in node.input_tensors), *body.outputs])
        self._blocks = [
            _BlockStepper(node, body, [tensor for tensor in read if owners.get(tensor.op) is node], make, device)
            for node in rest
            if isinstance(node, SequenceBlock)
        ]
        self._body = make(replace(body, inputs=[*body.inputs, *(t for block in self._blocks for t in block.outputs)]))

    def __call__(self, inputs: Sequence[Array], state: State) -> list[Array]:
        op, fixed, followers = self._op, None, [block.follower(state) for block in self._blocks]
        carried, lengths = inputs[: op.carried], [int(np.asarray(length)) for length in op.lengths(inputs)]
        sequences: list[Array | None] = [None] * op.filled
        while truth(np.asarray(self._test([*carried, *op.captured("test", inputs)], state)[0])):
            check_deadline()
            if fixed is None:
                captured = list(map(self._keep, op.captured("body", inputs)))
                fixed = [*captured, *self._once(captured, state)]
            given = [*carried, *fixed]
            results = self._body([*given, *(array for follow in followers for array in follow(given))], state)
            carried = results[: op.carried]
            writes = zip(sequences, lengths, op.writes(results), strict=True)
            sequences = [self._put(rows, length, *map(np.asarray, write)) for rows, length, write in writes]
        specs = [tensor.spec for tensor in op.output_tensors[op.carried :]]
        return [*carried, *map(self._finished, sequences, lengths, specs)]

    def _put(self, rows: Array | None, length: int, index: Array, row: Array) -> Array:
        rows = self._zeros(Spec(row.dtype, (length, *row.shape))) if rows is None else rows
        if index.ndim or not 0 <= index < length:
            raise self._op.origin.blame(InvalidArgumentError(f"index {index} is outside [0, {length})"))
        if row.shape != rows.shape[1:]:
            differing = f"{shapes.show(rows.shape[1:])} and {shapes.show(row.shape)}"
            raise self._op.origin.blame(InvalidArgumentError(f"the shapes of the elements differ: {differing}"))
        rows[index] = row
        return rows

    def _finished(self, rows: Array | None, length: int, spec: Spec) -> Array:
        if rows is not None:
            return rows
        element = spec.shape and spec.shape[1:]
        if element is None or None in element:
            problem = f"no element was written, and their shape {shapes.show(element)} is not complete"
            raise self._op.origin.blame(InvalidArgumentError(problem))
        return self._zeros(Spec(spec.dtype, (length, *element)))

    def _zeros(self, spec: Spec) -> Array:
        origin, shape = self._op.origin, spec.concrete_shape
        if shape[0] < 0:
            raise origin.blame(InvalidArgumentError(f"the number of elements must be at least 0, not {shape[0]}"))
        check_fits_in_memory(spec, origin)
        try:
            return np.zeros(shape, spec.dtype)
        except MemoryError:
            raise origin.blame(ResourceExhaustedError(f"there is no memory for {spec}")) from None
