"""The node that keeps an op's shape rule after the op has been replaced."""

from collections.abc import Sequence

from graphops.internal_ops.packing import outline_of, outlined
from ops_registry import Operation, Tensor
from ops_registry.core import Spec


class Check(Operation, registered=False):
    """Applies the shape rule of a replaced op to the real shapes of a run, and computes nothing.

    So a replacement need not refuse all that its op refuses: BiasAdd can become AddV2.
    """

    def __init__(self, op: Operation) -> None:
        self.checked, self._outlines = op, set[int]()
        self.orders: dict[int, Sequence[int]] = {}  # of the axes in which the rule sees an input, by its position
        self._join(op.graph, f"{op.name}:check", op.input_tensors, {}, (), op.origin)

    def take_outline(self, position: int) -> None:
        """Take only the outline of an input, so that this node does not keep its elements in memory."""
        self._take(position, outline_of(self.input_tensors[position]))
        self._outlines.add(position)

    def take_untransposed(self, position: int, source: Tensor, order: Sequence[int]) -> None:
        """Take the `source` of which an input is a transpose, so that this node does not keep the transpose alive."""
        self._take(position, source)
        self.orders[position] = [order[axis] for axis in self.orders.get(position, range(len(order)))]

    def checked_specs(self, inputs: Sequence[Spec]) -> Sequence[Spec]:
        """Return what the rule is given, for these inputs of the node."""
        specs = [outlined(spec) if position in self._outlines else spec for position, spec in enumerate(inputs)]
        for position, order in self.orders.items():
            specs[position] = Spec(specs[position].dtype, tuple(specs[position].dims[axis] for axis in order))
        return specs

    def _take(self, position: int, tensor: Tensor) -> None:
        self.graph.rewire(self, [*self.input_tensors[:position], tensor, *self.input_tensors[position + 1 :]])

    def _output_specs(self) -> list[Spec]:
        return []
