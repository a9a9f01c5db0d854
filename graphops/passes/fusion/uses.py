"""Who reads each tensor, which decides what a fusion may absorb."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.shape_check import Check
from graphops.passes.simplify.thresholds import thresholded_tensors
from ops_registry import Operation, Tensor, ops
from ops_registry.array.shaping import ShapeQuery


class Uses:
    """Who reads each tensor. `free` holds the nodes that may still be absorbed."""

    def __init__(self, computation: Computation, operations: Sequence[Operation], free: Collection[Operation]) -> None:
        self.free, self._fetched, self._given = set(free), set(computation.outputs), set(computation.inputs)
        self._operations = operations
        self.of_shape: dict[Tensor, list[Operation]] = defaultdict(list)
        self._of_value: dict[Tensor, list[Operation]] = defaultdict(list)
        for op in operations:
            for tensor in op.input_tensors:
                (self.of_shape if isinstance(op, Check | ShapeQuery) else self._of_value)[tensor].append(op)

    def readers(self, tensor: Tensor) -> list[Operation]:
        """Return the nodes that read a tensor's value, if it is theirs alone and they are all free."""
        readers = self._of_value[tensor]
        return readers if tensor not in self._fetched and self.free.issuperset(readers) else []

    def free_readers(self, tensor: Tensor) -> list[Operation]:
        """Return the free nodes that read a tensor's value, whoever else does."""
        return [op for op in self._of_value[tensor] if op in self.free]

    def sole_reader(self, tensor: Tensor) -> Operation | None:
        """Return the one node that reads the value of a tensor which is computed here."""
        readers = self.readers(tensor)
        return readers[0] if len(readers) == 1 and self.is_computed(tensor) else None

    @cached_property
    def thresholded(self) -> set[Tensor]:
        return thresholded_tensors(self._operations)

    def is_computed(self, tensor: Tensor) -> bool:
        return tensor not in self._given and not isinstance(tensor.op, ops.Const)
