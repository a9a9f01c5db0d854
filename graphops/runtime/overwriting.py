"""The tape that ends a run by updating variables in place."""

from collections.abc import Mapping, Sequence

from graphops.cpu.buffers import Buffer
from graphops.cpu.writer import TapeWriter
from graphops.rewrite.computation import Computation
from graphops.rewrite.expand import Check
from graphops.rewrite.in_place import Overwriting, split_overwriting
from graphops.runtime.context import Planning
from graphops.runtime.segments import TapeSegment
from graphops.runtime.staging import Where
from graphops.runtime.state import State
from ops_registry import Operation, Tensor
from ops_registry.core import Array


class Overwriter(TapeSegment):
    """It updates the variables `names`. It never pauses, since half an update must not be seen."""

    @classmethod
    def split_from(
        cls, body: Computation, variables: Mapping[str, Tensor], next_values: Mapping[str, Tensor], planning: Planning
    ) -> "Overwriter | None":
        """Take over the updates that `body` would make and that can be made in place, if there are any."""
        updates = {variables[name]: value for name, value in next_values.items() if name in variables}
        overwriting = split_overwriting(body, updates)
        own = {name: old for name, old in variables.items() if old in overwriting.variables.values()}
        return cls(overwriting, own, [*body.inputs, *body.outputs], planning) if own else None

    def __init__(
        self, overwriting: Overwriting, own: Mapping[str, Tensor], available: Sequence[Tensor], planning: Planning
    ) -> None:
        self.names, self._variables = list(own), overwriting.variables
        others = [tensor for tensor in overwriting.inputs if tensor not in own.values()]
        self._positions = list(map(available.index, others))
        places = {op: Where.BINDING if isinstance(op, Check) else Where.TAPE for op in overwriting.operations}
        updated = [op.as_tensor() for op in self._variables]
        super().__init__(places, [*own.values(), *others], updated, planning.device, planning.tapes)
        self.outputs = []

    def commit(self, state: State, available: Sequence[Array], replacements: Mapping[str, Array]) -> None:
        """Make the updates and store the other `replacements`, given the body's inputs and then its results."""
        own = {name: state.writable(name) for name in self.names}
        arrays = [*own.values(), *map(available.__getitem__, self._positions)]
        tape = self.tape_for(arrays)  # the last thing that can fail
        state.update({**replacements, **own}, owned=own)
        tape.run(arrays, self._arenas, None)

    def _new_tape(self) -> TapeWriter:
        tape = super()._new_tape()
        tape.may_pause = False
        return tape

    def _place(self, op: Operation, outputs: list[Buffer], buffers: dict[Tensor, Buffer]) -> None:
        if op in self._variables:
            outputs[0].share(buffers[self._variables[op]])
