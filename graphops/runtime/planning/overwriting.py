"""The tape that ends a run by updating variables in place."""

from collections.abc import Mapping, Sequence
from functools import partial

from graphops.internal_ops.shape_check import Check
from graphops.passes.computation import Computation
from graphops.passes.in_place import Overwriting, split_overwriting
from graphops.passes.staging import Placement
from graphops.runtime.planning.context import Planning
from graphops.runtime.planning.segments import TapeSegment
from graphops.runtime.state.forking import without_a_fork
from graphops.runtime.state.values import State
from graphops.steps.buffers import Buffer
from graphops.steps.writer import Writer
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.tensor import positions_of


class Overwriter(TapeSegment):
    """It updates the variables `names`. It never pauses, since half an update must not be seen."""

    @classmethod
    def split_from(
        cls, body: Computation, variables: Mapping[str, Tensor], next_values: Mapping[str, Tensor], planning: Planning
    ) -> "Overwriter | None":
        """Take over the updates that `body` would make and that can be made in place, if there are any."""
        updates = {variables[name]: value for name, value in next_values.items() if name in variables}
        overwriting = split_overwriting(body, updates, planning.device.has_kernel)
        overwritten = set(overwriting.variables.values())
        own = {name: old for name, old in variables.items() if old in overwritten}
        return cls(overwriting, own, [*body.inputs, *body.outputs], planning) if own else None

    def __init__(
        self, overwriting: Overwriting, own: Mapping[str, Tensor], available: Sequence[Tensor], planning: Planning
    ) -> None:
        self.names = list(own)
        overwritten = set(own.values())
        others = [tensor for tensor in overwriting.inputs if tensor not in overwritten]
        self._positions = positions_of(others, available)
        checks: list[Operation] = [op for op in overwriting.operations if isinstance(op, Check)]
        updated = [op.as_tensor() for op in overwriting.variables]
        updates = Computation(updated[0].graph, [*own.values(), *others], updated, checks)
        # Whatever reads a variable leads to its update, so it still comes first, or else in the same kernel.
        planning.device.fuse(updates, [op for op in overwriting.operations if not isinstance(op, Check)])
        self._variables = dict(zip(updates.outputs, overwriting.variables.values(), strict=True))
        operations = [op for op in updates.operations() if not isinstance(op, ops.Const)]
        places = {op: Placement.BINDING if isinstance(op, Check) else Placement.TAPE for op in operations}
        super().__init__(places, updates.inputs, updates.outputs, planning.device, planning.tapes)
        self.outputs = []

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
