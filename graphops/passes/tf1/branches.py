"""Raising TF1 conditionals, Switches that meet again in a Merge, to an If or a Case.

Their functions are regions of the same graph, so an untaken branch is never copied or checked.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from graphops.passes.tf1.liveness import Liveness
from graphops.passes.tf1.units import Raised, Unit, nodes_of
from ops_registry import Operation, Tensor, ops
from ops_registry.control.tf1 import Merge, SwitchOp, side_taken
from ops_registry.core.function import Function, FunctionBody
from ops_registry.core.tensor import positions_of


def raise_branches(region: FunctionBody, loops: Mapping[Operation, Raised]) -> dict[Operation, Raised]:
    """Return the If or Case of each Merge outside loops."""
    liveness = Liveness(region, loops)
    conditionals = [_Conditional(merges, liveness) for merges in _groups(liveness)]
    return {merge: conditional for conditional in conditionals for merge in conditional.ends}


def _groups(liveness: Liveness) -> list[list[Merge]]:
    """Group the Merges whose branches share work, so that it is done once."""
    groups: dict[Merge, list[Merge]] = {}
    first_users: dict[tuple[Unit, Tensor], Merge] = {}
    for merge, choice in liveness.choices.items():
        groups[merge] = group = [merge]
        for side in range(choice.sides):
            for unit in filter(does_work, liveness.interior([merge], side)):
                other = groups[first_users.setdefault((unit, choice.selector), merge)]
                if other is not group:
                    group += other
                    groups |= dict.fromkeys(other, group)
    return [group for merge, group in groups.items() if merge is group[0]]


def does_work(unit: Unit) -> bool:
    """Constants and pivots may be shared by conditionals that follow each other, and cost nothing to repeat."""
    return not isinstance(unit, ops.Const | ops.Identity | ops.NoOp)


class _Conditional(Raised):
    """Takes the selector, and then whatever any branch uses from outside."""

    def __init__(self, merges: Sequence[Merge], liveness: Liveness) -> None:
        self._merges, self._liveness, self._choice = merges, liveness, liveness.choices[merges[0]]
        self._captured: dict[Tensor, int] = {}
        self._waits_for: list[Operation] = []
        self._branches = [self._branch(side) for side in range(self._choice.sides)]
        effects = {op for branch in self._branches for op in branch.region.targets}
        controls = [before for merge in merges for before in merge.control_inputs if before not in effects]
        inputs = [self._choice.selector, *self._captured]
        super().__init__(merges, inputs, [*controls, *self._waits_for], merges[0].origin)

    def _branch(self, side: int) -> Function:
        merges, liveness = self._merges, self._liveness
        results, interior = liveness.results(merges, side), liveness.interior(merges, side)
        inside = {op for unit in interior for op in nodes_of(unit)}
        used = [*results, *(tensor for unit in interior for tensor in unit.input_tensors)]
        arguments = {
            tensor: self._argument(tensor)
            for tensor in used
            if tensor in liveness.region.inputs or tensor.op not in inside
        }
        outside = {before for unit in interior for before in unit.control_inputs} - inside
        self._waits_for += sorted(outside, key=lambda op: op.serial)
        region = FunctionBody(arguments, results, liveness.effects(merges, side), outside)
        return Function.of(f"{merges[0].name}/branch_{side}", region)

    def _argument(self, tensor: Tensor) -> int:
        """Return the position of the argument for an outer tensor. A fork into a branch gives way to its data."""
        op, is_fed = tensor.op, tensor in self._liveness.region.inputs
        if not is_fed and isinstance(op, SwitchOp) and self._liveness.choice_of(op) == self._choice:
            self._waits_for += self._liveness.region.producers([op.selector], op.control_inputs)
            tensor = op.data
        return self._captured.setdefault(tensor, len(self._captured))

    def build(self, inputs: Sequence[Tensor]) -> tuple[Operation, list[Tensor]]:
        selector, arguments, branches = ops.Reshape(inputs[0], []).output, inputs[1:], self._branches
        dtypes = [merge.output_tensors[0].dtype for merge in self._merges]
        op = (
            ops.If(selector, arguments, Tout=dtypes, else_branch=branches[0], then_branch=branches[1])
            if selector.dtype == np.bool_
            else ops.Case(selector, arguments, Tout=dtypes, branches=branches)
        )
        side, outputs = side_taken(selector, len(branches)), []
        for number, (merge, result) in enumerate(zip(self._merges, op.output, strict=True)):
            positions = positions_of((branch.region.outputs[number] for branch in branches), merge.inputs)
            outputs += [result, ops.GatherV2(np.array(positions, np.int32), side, 0).output]
        return op, outputs
