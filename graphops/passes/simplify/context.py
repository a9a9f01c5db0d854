"""What a rule may ask about the nodes around its root, kept true while a pass changes them."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.shape_check import Check
from graphops.passes.expand import values_read
from graphops.passes.simplify.equal_sizes import EqualSizes
from graphops.passes.simplify.thresholds import thresholded_tensors
from ops_registry import Operation, Tensor
from ops_registry.core.traversal import sources_first


class Context:
    """Counts the readers of each tensor's values. Nodes that die during the pass may still be counted.

    `attends_in_place` is as in the device's description.
    """

    def __init__(
        self,
        computation: Computation,
        operations: Sequence[Operation],
        invariant: Collection[Tensor],
        attends_in_place: bool,
    ) -> None:
        self.attends_in_place, self.sizes = attends_in_place, EqualSizes(computation.inputs)
        self._computation, self._operations, self._invariant = computation, operations, set(invariant)
        self._readers = Counter(computation.outputs)
        self._known = {tensor.op for tensor in computation.inputs}
        for op in operations:
            self._learn(op)

    def is_invariant(self, tensor: Tensor) -> bool:
        """Return whether a tensor is computed ahead of the runs."""
        return tensor in self._invariant

    def is_read(self, tensor: Tensor) -> bool:
        return self._readers[tensor] > 0

    def is_private(self, tensor: Tensor) -> bool:
        """Return whether one node alone reads a tensor's values. Others may read its shape."""
        return self._readers[tensor] == 1

    def is_thresholded(self, result: Tensor) -> bool:
        """Return whether a result of the root reaches a step function, so that its rounding must not change."""
        return result in self._thresholded

    @cached_property
    def _thresholded(self) -> set[Tensor]:
        return thresholded_tensors(self._operations)

    def keep_checking(self, op: Operation) -> None:
        """Go on holding real shapes to the rule of a node that is being dropped."""
        self._computation.effects.append(check := Check(op))
        self._learn(check)

    def replace(self, op: Operation, tensors: Sequence[Tensor]) -> None:
        """Note that the readers of a node's outputs will read `tensors` instead."""
        self._readers.subtract(values_read(op))
        for old, new in zip(op.output_tensors, tensors, strict=True):
            self._add_readers(new, self._readers[old])

    def _add_readers(self, tensor: Tensor, count: int) -> None:
        self._readers[tensor] += count
        if tensor.op not in self._known:
            for op in sources_first(
                [tensor.op], lambda op: [t.op for t in op.input_tensors if t.op not in self._known]
            ):
                self._learn(op)

    def _learn(self, op: Operation) -> None:
        self._known.add(op)
        for tensor in values_read(op):
            self._readers[tensor] += 1
        if op.built_in and not op.stateful and self._invariant.issuperset(op.input_tensors):
            self._invariant.update(op.output_tensors)
