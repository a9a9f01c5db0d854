"""The node that keeps an op's shape rule after the op has been replaced."""

from collections.abc import Sequence

from graphops.internal_ops.packing import outline_of, outlined
from ops_registry import Operation
from ops_registry.core import Spec


class Check(Operation, registered=False):
    """Applies the shape rule of a replaced op to the real shapes of a run, and computes nothing.

    So a replacement need not refuse all that its op refuses: BiasAdd can become AddV2.
    """

    def __init__(self, op: Operation) -> None:
        self.checked, self._outlines = op, set[int]()
        self._join(op.graph, f"{op.name}:check", op.input_tensors, {}, (), op.origin)

    def take_outline(self, position: int) -> None:
        """Take only the outline of an input, so that this node does not keep its elements in memory."""
        inputs = list(self.input_tensors)
        inputs[position] = outline_of(inputs[position])
        self.graph.rewire(self, inputs)
        self._outlines.add(position)

    def checked_specs(self, inputs: Sequence[Spec]) -> Sequence[Spec]:
        """Return what the rule is given, for these inputs of the node."""
        return [outlined(spec) if position in self._outlines else spec for position, spec in enumerate(inputs)]

    def _output_specs(self) -> list[Spec]:
        return []
