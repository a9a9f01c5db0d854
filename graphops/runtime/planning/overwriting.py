"""The program that ends a run by updating variables in place."""

from collections.abc import Mapping, Sequence

from graphops.passes.in_place import InPlaceUpdates
from graphops.runtime.context import Planning
from graphops.runtime.planning.registers import RegisterFile
from graphops.runtime.planning.tracing import TapeSegment
from graphops.runtime.state.values import State
from graphops.steps.buffers import Buffer
from graphops.steps.ir import Run
from graphops.steps.writer import Writer
from ops_registry import Operation, Tensor
from ops_registry.core import Array


class Overwriter:
    """Updates the variables `names` in place. Nothing can stop it halfway, since half an update must not be seen."""

    def __init__(self, updates: InPlaceUpdates, names: Sequence[str], planning: Planning) -> None:
        self.names, self.positions = names, updates.sources
        registers = RegisterFile(planning.device, updates.computation.inputs)
        step = Run(_UpdatingSegment(updates, planning), registers.inputs, [])
        self.program = registers.program([step], overwritten=registers.inputs[: len(names)])

    def commit(self, state: State, available: Sequence[Array], replacements: Mapping[str, Array]) -> None:
        """Make the updates and store the other `replacements`, given the body's inputs and then its results."""
        own = {name: state.writable(name) for name in self.names}
        arrays = [*own.values(), *map(available.__getitem__, self.positions)]
        self.program.run(arrays, state, state.prepare_update({**replacements, **own}, owned=own))


class _UpdatingSegment(TapeSegment):
    def __init__(self, updates: InPlaceUpdates, planning: Planning) -> None:
        computation = updates.computation
        super().__init__(updates.places(), computation.inputs, computation.outputs, planning)
        self.outputs, self._variables = [], dict(zip(computation.outputs, updates.variables, strict=True))
        self._foldable, self.folded = set(), set()  # A variable is overwritten by a kernel.

    def _write(self, writer: Writer, buffers: dict[Tensor, Buffer]) -> None:
        writer.commit()
        super()._write(writer, buffers)

    def _place(self, op: Operation, outputs: list[Buffer], buffers: dict[Tensor, Buffer]) -> None:
        for tensor, output in zip(op.output_tensors, outputs, strict=True):
            if tensor in self._variables:
                output.share(buffers[self._variables[tensor]])
