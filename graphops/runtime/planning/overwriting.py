"""The tape that ends a run by updating variables in place."""

from collections.abc import Mapping, Sequence
from functools import partial

from graphops.passes.in_place import InPlaceUpdates
from graphops.runtime.context import Planning
from graphops.runtime.planning.segments import TapeSegment
from graphops.runtime.state.forking import without_a_fork
from graphops.runtime.state.values import State
from graphops.steps.buffers import Buffer
from graphops.steps.writer import Writer
from ops_registry import Operation, Tensor
from ops_registry.core import Array


class Overwriter(TapeSegment):
    """The segment that updates the variables `names` in place.

    It never pauses, since half an update must not be seen.
    """

    def __init__(self, updates: InPlaceUpdates, names: Sequence[str], planning: Planning) -> None:
        computation = updates.computation
        super().__init__(updates.places(), computation.inputs, computation.outputs, planning.device, planning.tapes)
        self.names, self.outputs, self._positions = names, [], updates.sources
        self._variables = dict(zip(computation.outputs, updates.variables, strict=True))

    def commit(self, state: State, available: Sequence[Array], replacements: Mapping[str, Array]) -> None:
        """Make the updates and store the other `replacements`, given the body's inputs and then its results."""
        own = {name: state.writable(name) for name in self.names}
        arrays = [*own.values(), *map(available.__getitem__, self._positions)]
        commit = state.prepare_update({**replacements, **own}, owned=own)
        without_a_fork(partial(self.tape_for(arrays).run, arrays, self._arenas, commit))

    def _new_tape(self) -> Writer:
        tape = super()._new_tape()
        tape.may_pause = tape.folds_integers = False
        return tape

    def _place(self, op: Operation, outputs: list[Buffer], buffers: dict[Tensor, Buffer]) -> None:
        for tensor, output in zip(op.output_tensors, outputs, strict=True):
            if tensor in self._variables:
                output.share(buffers[self._variables[tensor]])
