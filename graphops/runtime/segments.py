"""The two kinds of segment: nodes that are bound to a tape, and nodes that run in Python."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from graphops.cpu.binders.table import Bind
from graphops.cpu.buffers import Buffer
from graphops.cpu.device import Cpu
from graphops.cpu.memory import check_fits_in_memory
from graphops.cpu.tape import Tape, check_deadline
from graphops.cpu.writer import TapeWriter
from graphops.rewrite.expand import Check
from graphops.runtime.bounded import BoundedCache
from graphops.runtime.context import Call
from graphops.runtime.staging import Where, values_needed
from ops_registry import GraphOpsError, InvalidArgumentError, Operation, ResourceExhaustedError, Tensor, ops
from ops_registry.core import Array, Spec, shapes
from ops_registry.core.assets import assets_in
from ops_registry.core.inference import evaluate, infer_outputs


def constant_value(op: ops.Const) -> Array:
    """Return a constant's elements in row-major order."""
    try:
        return np.asarray(op.value.array, order="C")
    except MemoryError:
        raise op.origin.blame(ResourceExhaustedError(f"there is no memory for {op.output.spec}")) from None
    except GraphOpsError as error:
        raise op.origin.blame(error) from None


class Segment:
    """Nodes that run together, from arrays for `inputs` to arrays for `outputs`."""

    def __init__(self, operations: Sequence[Operation], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.operations, self.inputs, self.outputs = operations, inputs, outputs
        read = dict.fromkeys(tensor for op in operations for tensor in op.input_tensors)
        self.constants = {tensor: constant_value(tensor.op) for tensor in read if isinstance(tensor.op, ops.Const)}

    def run(self, arrays: Sequence[Array], call: Call) -> list[Array]:
        raise NotImplementedError


Runner: TypeAlias = Callable[[Sequence[Array], Call], list[Array]]


class PythonSegment(Segment):
    """Nodes that run one by one: on a runner of their own, or else on their NumPy reference.

    A result may be a view of an input.
    """

    def __init__(
        self,
        operations: Sequence[Operation],
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        runners: Mapping[Operation, Runner],
    ) -> None:
        super().__init__(operations, inputs, outputs)
        last_readers = {tensor: op for op in operations for tensor in op.input_tensors}
        self._steps: dict[Operation, tuple[Runner, list[Tensor]]] = {
            op: (runners.get(op) or partial(_run_reference, op), []) for op in operations
        }
        for tensor in last_readers.keys() - set(outputs):
            self._steps[last_readers[tensor]][1].append(tensor)

    def run(self, arrays: Sequence[Array], call: Call) -> list[Array]:
        values = self.constants | dict(zip(self.inputs, arrays, strict=True))
        with assets_in(call.state.assets):
            for op, (runner, finished) in self._steps.items():
                check_deadline(call.deadline)
                results = runner([values[tensor] for tensor in op.input_tensors], call)
                for tensor, result in zip(op.output_tensors, results, strict=True):
                    _check_promise(tensor.spec, result, op)
                    values[tensor] = result
                for tensor in finished:
                    del values[tensor]
        return [values[tensor] for tensor in self.outputs]


def _run_reference(op: Operation, inputs: Sequence[Array], call: Call) -> list[Array]:
    specs = infer_outputs(op, [Spec(array.dtype, array.shape, array) for array in inputs])
    for spec in specs:
        check_fits_in_memory(spec, op.origin)
    if op.built_in:
        return evaluate(op, inputs)
    results = evaluate(op, list(map(_read_only, inputs)))
    for spec, result in zip(specs, results, strict=True):
        _check_promise(spec, result, op)
    return [result.copy() for result in results]  # The user may still hold them.


def _check_promise(spec: Spec, result: Array, op: Operation) -> None:
    if result.dtype != spec.dtype or not shapes.compatible(spec.shape, result.shape):
        raise op.origin.blame(
            InvalidArgumentError(f"infer promised {spec}, but it gave {Spec(result.dtype, result.shape)}")
        )


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class TapeSegment(Segment):
    """Nodes whose shapes all follow from the shapes of the inputs and from the values of a few."""

    def __init__(
        self,
        places: dict[Operation, Where],
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        device: Cpu,
        tapes: BoundedCache[Tape],
    ) -> None:
        super().__init__(list(places), inputs, outputs)
        self._device, self._tapes, self._arenas = device, tapes, device.arenas
        self._places, self._needed = places, set(outputs)
        self._binds: dict[Operation, Bind] = {}  # A node that is wanted only for its shape gets no kernel.
        for op, place in reversed(places.items()):
            if place is Where.TAPE and (op.stateful or not self._needed.isdisjoint(op.output_tensors)):
                self._binds[op] = device.choose_kernels(op)
                self._needed.update(op.input_tensors)
        decisive = {tensor for op, place in places.items() for tensor in values_needed(op, place)}
        self._keyed = [position for position, tensor in enumerate(inputs) if tensor in decisive]
        self._editable = {kernel for op in self._binds if (kernel := device.array_kernel(op))}
        self._token = object()  # Stands for this segment in the cache, without keeping it alive.

    def run(self, arrays: Sequence[Array], call: Call) -> list[Array]:
        return self.tape_for(arrays).run(arrays, self._arenas, call.deadline)

    def tape_for(self, arrays: Sequence[Array]) -> Tape:
        key: list[Hashable] = [self._token]
        for array in arrays:
            key.append(array.shape)  # noqa: PERF401 (a comprehension costs a call here)
        for position in self._keyed:
            key.append(arrays[position].tobytes())  # noqa: PERF401
        for kernel in self._editable:
            key.append(kernel.version())  # noqa: PERF401
        tape = self._tapes.get(tuple(key))
        if tape is None:
            tape = self.bind(arrays)
            key_bytes = sum(arrays[position].nbytes for position in self._keyed) + 100 * len(key)
            self._tapes.put(tuple(key), tape, tape.nbytes + key_bytes)
        return tape

    def bind(self, arrays: Sequence[Array]) -> Tape:
        """Write the tape for inputs of these shapes."""
        tape = self._new_tape()
        buffers = {tensor: tape.constant(array, lasting=True) for tensor, array in self.constants.items()}
        for position, (tensor, array) in enumerate(zip(self.inputs, arrays, strict=True)):
            buffers[tensor] = tape.input(array, known=position in self._keyed)
        for op in self.operations:
            tape.origin = op.origin
            outputs = self._bind_node(tape, op, buffers)
            buffers.update(zip(op.output_tensors, outputs, strict=True))
        return tape.finish([buffers[tensor] for tensor in self.outputs])

    def _new_tape(self) -> TapeWriter:
        return self._device.new_tape()

    def _place(self, op: Operation, outputs: list[Buffer], buffers: dict[Tensor, Buffer]) -> None:
        """Choose other memory than the arena's for a node's outputs."""

    def _bind_node(self, tape: TapeWriter, op: Operation, buffers: dict[Tensor, Buffer]) -> list[Buffer]:
        inputs = [buffers[tensor] for tensor in op.input_tensors]
        if isinstance(op, Check):
            infer_outputs(op.checked, inputs)
            return []
        specs = infer_outputs(op, inputs)
        if self._places[op] is Where.BINDING:
            known = all(spec.has_value for spec in specs)
            values = [spec.array for spec in specs] if known else evaluate(op, [buffer.array for buffer in inputs])
            return [tape.constant(value) for value in values]
        if any(spec.size is None for spec in specs):
            raise op.origin.blame(InvalidArgumentError("a kernel needs `infer` to give whole shapes for real inputs"))
        outputs = [
            tape.allocate(spec.dtype, spec.concrete_shape, tensor in self._needed)
            for spec, tensor in zip(specs, op.output_tensors, strict=True)
        ]
        if op in self._binds:
            self._place(op, outputs, buffers)
            tape.begin(op, inputs, outputs)
            self._binds[op](tape, *op.schema.by_input(inputs, op.attrs), *op.schema.by_output(outputs, op.attrs))
        return outputs
