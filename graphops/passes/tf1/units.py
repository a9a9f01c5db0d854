"""The units in which a region is copied: single nodes, and TF1 loops and conditionals, each raised to one node."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from ops_registry import Operation, Tensor
from ops_registry.core.function import FunctionBody
from ops_registry.core.scope import Origin
from ops_registry.core.traversal import sources_first


class Raised:
    """Stands for the nodes `ends`, and for all that lies between them and `input_tensors`."""

    def __init__(
        self,
        ends: Sequence[Operation],
        input_tensors: Sequence[Tensor],
        control_inputs: Sequence[Operation],
        origin: Origin,
    ) -> None:
        self.ends, self.input_tensors, self.control_inputs, self.origin = ends, input_tensors, control_inputs, origin
        self.output_tensors = [tensor for op in ends for tensor in op.output_tensors]
        self.name, self.serial = ends[0].name, min(op.serial for op in ends)

    def build(self, inputs: Sequence[Tensor]) -> tuple[Operation, list[Tensor]]:
        """Build the node in the open graph, and return it with what replaces each of `output_tensors`."""
        raise NotImplementedError


Unit: TypeAlias = Operation | Raised


def nodes_of(unit: Unit) -> Sequence[Operation]:
    """Return the nodes whose outputs a unit gives."""
    return unit.ends if isinstance(unit, Raised) else [unit]


def sources_of(unit: Unit, region: FunctionBody, raised: Mapping[Operation, Raised]) -> list[Unit]:
    return [raised.get(op, op) for op in region.producers(unit.input_tensors, unit.control_inputs)]


def is_acyclic(order: Sequence[Unit], region: FunctionBody) -> bool:
    """Return whether each unit of an `order` comes after its sources, as it does unless they form a cycle."""
    position = {op: place for place, unit in enumerate(order) for op in nodes_of(unit)}
    return all(
        position.get(source, -1) < place
        for place, unit in enumerate(order)
        for source in region.producers(unit.input_tensors, unit.control_inputs)
    )


def in_order(region: FunctionBody, raised: Mapping[Operation, Raised]) -> list[Unit]:
    """Return the units that a region needs, each after its sources and otherwise as they were built."""

    def sorted_from(roots: Sequence[Unit]) -> list[Unit]:
        oldest_first = sorted(roots, key=lambda unit: unit.serial)
        return sources_first(oldest_first, lambda unit: sources_of(unit, region, raised))

    needed = sorted_from([raised.get(op, op) for op in region.producers(region.outputs, region.targets)])
    return sorted_from(needed)
