"""Raising TF1 conditionals, Switches that meet again in a Merge, to an If.

The If's functions are regions of the same graph, so an untaken branch is never copied or checked.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from graphops.rewrite.units import Raised, Unit, in_order, sources_of
from ops_registry import Operation, Tensor, UnimplementedError, ops
from ops_registry.core.function import Function, Region
from ops_registry.core.traversal import sources_first
from ops_registry.dataflow import Merge, Switch

Condition: TypeAlias = tuple[Tensor, bool]
"""A predicate, and the value that it must have for a tensor to be alive."""


def raise_branches(region: Region, loops: Mapping[Operation, Raised]) -> dict[Operation, Raised]:
    """Return the If of each Merge outside loops. Merges whose branches share work share an If."""
    liveness = _Liveness(region, loops)
    groups: dict[Merge, list[Merge]] = {}
    owners: dict[tuple[Unit, Tensor], Merge] = {}
    for merge, predicate in liveness.predicates.items():
        groups[merge] = group = [merge]
        for unit in (unit for side in (False, True) for unit in liveness.interior([merge], (predicate, side))):
            other = groups[owners.setdefault((unit, predicate), merge)] if _does_work(unit) else group
            if other is not group:
                group += other
                groups |= dict.fromkeys(other, group)
    ifs = {group[0]: _RaisedIf(group, liveness) for merge, group in groups.items() if merge is group[0]}
    return {merge: ifs[group[0]] for merge, group in groups.items()}


def _does_work(unit: Unit) -> bool:
    """Constants and pivots may be shared by conditionals that follow each other, and cost nothing to repeat."""
    return not isinstance(unit, ops.Const | ops.Identity | ops.NoOp)


class _Liveness:
    """The conditions under which each tensor of a region is alive."""

    def __init__(self, region: Region, loops: Mapping[Operation, Raised]) -> None:
        self.region, self.loops = region, loops
        self.predicates: dict[Merge, Tensor] = {}
        self._conditions: dict[Unit, frozenset[Condition]] = {}
        for unit in in_order(region, loops):
            inherited = [*map(self.of_tensor, unit.input_tensors), *map(self.of_node, unit.control_inputs)]
            self._conditions[unit] = self._merged(unit) if isinstance(unit, Merge) else frozenset().union(*inherited)

    def of_node(self, op: Operation) -> frozenset[Condition]:
        return self._conditions.get(self.loops.get(op, op), frozenset())

    def of_tensor(self, tensor: Tensor) -> frozenset[Condition]:
        if tensor in self.region.inputs:
            return frozenset()
        own = {(self.predicate(tensor.op), bool(tensor.index))} if isinstance(tensor.op, Switch) else set()
        return self.of_node(tensor.op) | own

    def predicate(self, switch: Switch) -> Tensor:
        tensor = switch.pred
        while (
            type(tensor.op) is ops.Identity
            and tensor not in self.region.inputs
            and not self._adds_conditions(tensor.op)
        ):
            tensor = tensor.op.input_tensors[0]
        return tensor

    def _adds_conditions(self, identity: Operation) -> bool:
        return self.of_node(identity) != self.of_tensor(identity.input_tensors[0])

    def _merged(self, merge: Merge) -> frozenset[Condition]:
        sides = [self.of_tensor(tensor) for tensor in merge.inputs]
        if any(tensor in self.region.inputs for tensor in merge.inputs) and len(sides) == 2:
            sides = [
                side or frozenset((p, not value) for p, value in other - self._outer(other))
                for side, other in (sides, sides[::-1])
            ]
        opposed = [predicate for predicate, value in sides[0] if (predicate, not value) in sides[-1]]
        if len(sides) != 2 or not opposed:
            raise merge.origin.blame(UnimplementedError("it does not join the two sides of one predicate"))
        self.predicates[merge] = min(opposed, key=lambda tensor: tensor.op.serial)
        return sides[0] & sides[1]

    @staticmethod
    def _outer(conditions: frozenset[Condition]) -> frozenset[Condition]:
        """Return all but the condition whose predicate was built last."""
        return frozenset(sorted(conditions, key=lambda condition: condition[0].op.serial)[:-1])

    def side(self, merge: Merge, condition: Condition) -> Tensor:
        """Return the input of a Merge that is alive under a condition. One that is fed is the one that remains."""
        opposite = (condition[0], not condition[1])
        return min(merge.inputs, key=lambda t: (condition not in self.of_tensor(t), opposite in self.of_tensor(t)))

    def effects(self, merges: Sequence[Merge], condition: Condition) -> list[Operation]:
        """Return the control inputs of `merges` that run only under `condition`; a Merge does not mind dead ones."""
        return [before for merge in merges for before in merge.control_inputs if condition in self.of_node(before)]

    def interior(self, merges: Sequence[Merge], condition: Condition) -> list[Unit]:
        """Return the units before `merges` that run only under `condition`."""

        def inside(units: Sequence[Unit]) -> list[Unit]:
            return [unit for unit in units if condition in self._conditions[unit]]

        ends = self.region.producers([self.side(merge, condition) for merge in merges], self.effects(merges, condition))
        return sources_first(
            inside([self.loops.get(op, op) for op in ends]),
            lambda unit: inside(sources_of(unit, self.region, self.loops)),
        )


class _RaisedIf(Raised):
    def __init__(self, merges: Sequence[Merge], liveness: _Liveness) -> None:
        predicate, outer = liveness.predicates[merges[0]], liveness.region
        captured: dict[Tensor, int] = {}
        effects = {side: liveness.effects(merges, (predicate, side)) for side in (False, True)}
        controls = [op for merge in merges for op in merge.control_inputs if op not in effects[False] + effects[True]]
        self._functions, self._sides = {}, {}
        for side in (False, True):
            results = self._sides[side] = [liveness.side(merge, (predicate, side)) for merge in merges]
            interior = liveness.interior(merges, (predicate, side))
            inside = {op for unit in interior for op in (unit.ends if isinstance(unit, Raised) else [unit])}
            arguments, outside = {}, {op for unit in interior for op in unit.control_inputs} - inside
            for tensor in (*results, *(tensor for unit in interior for tensor in unit.input_tensors)):
                if tensor in outer.inputs:
                    arguments[tensor] = captured.setdefault(tensor, len(captured))
                elif tensor.op not in inside:
                    entry = (
                        tensor.op
                        if isinstance(tensor.op, Switch) and liveness.predicate(tensor.op) is predicate
                        else None
                    )
                    arguments[tensor] = captured.setdefault(entry.data if entry else tensor, len(captured))
                    controls += [entry.pred.op, *entry.control_inputs] if entry else []
            controls += sorted(outside, key=lambda op: op.serial)
            self._functions[side] = Function.of(
                f"{merges[0].name}/{side}", Region(arguments, results, effects[side], outside)
            )
        super().__init__(merges, [predicate, *captured], controls, merges[0].origin)

    def build(self, inputs: Sequence[Tensor]) -> tuple[Operation, list[Tensor]]:
        predicate = ops.Reshape(inputs[0], [])
        dtypes = [merge.output_tensors[0].dtype for merge in self.ends]
        op = ops.If(
            predicate, inputs[1:], Tout=dtypes, then_branch=self._functions[True], else_branch=self._functions[False]
        )
        outputs = []
        for number, (merge, result) in enumerate(zip(self.ends, op.output, strict=True)):
            positions = (np.int32(merge.input_tensors.index(self._sides[side][number])) for side in (True, False))
            outputs += [result, ops.SelectV2(predicate, *positions).output]
        return op, outputs
