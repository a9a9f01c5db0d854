"""Following unknown sizes, such as that of the batch, from node to node, to prove that two tensors share one."""

from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import TypeAlias

from graphops.internal_ops.fusion.fusible import is_pointwise
from ops_registry import Operation, Tensor, ops
from ops_registry.core import shapes
from ops_registry.core.traversal import sources_first
from ops_registry.linalg.matmul import MatrixProduct
from ops_registry.math.derivatives import GradFromResult
from ops_registry.math.reductions import Reduction
from ops_registry.nn.activation_gradients import GradFromFeatures
from ops_registry.nn.convolution import Convolution, InputBackprop
from ops_registry.nn.pooling import AveragePoolGrad, MaximumPoolGrad, Pool
from ops_registry.nn.softmax import SoftmaxOp

Extent: TypeAlias = int | frozenset[tuple[Tensor, int]]
"""A size, or else some axes of tensors whose sizes broadcast to it."""

_MOST_AXES = 8  # in one extent, so that a long chain of nodes takes linear time


class EqualSizes:
    """Equal extents are equal sizes in every run that succeeds. The `given` tensors are not looked behind."""

    def __init__(self, given: Collection[Tensor]) -> None:
        self._given, self._found = set(given), dict[Tensor, list[Extent] | None]()

    def of(self, tensor: Tensor) -> list[Extent] | None:
        """Return the extents of a tensor, if its rank is known."""
        if tensor not in self._found:
            for each in sources_first([tensor], self._unvisited_sources):
                self._found[each] = self._extents(each)
        return self._found[tensor]

    def named_by(self, sizes: Tensor) -> list[Extent] | None:
        """Return the extents that a shape holds, if it is a constant or that of a tensor."""
        if sizes.spec.has_value:
            return list(sizes.spec.integers) if min(sizes.spec.integers, default=0) >= 0 else None
        is_query = type(sizes.op) in (ops.Shape, ops.ShapeN) and sizes not in self._given
        return self.of(sizes.op.input_tensors[sizes.index]) if is_query else None

    def fits(self, sizes: Tensor, tensor: Tensor) -> bool:
        """Return whether a shape is sure to broadcast to that of a tensor."""
        named, own = self.named_by(sizes), self.of(tensor)
        if named is None or own is None or len(named) > len(own):
            return False
        return all(size in (1, other) for size, other in zip(reversed(named), reversed(own), strict=False))

    def _is_derived(self, tensor: Tensor) -> bool:
        return tensor.spec.size is None and tensor not in self._given and tensor.op.built_in

    def _unvisited_sources(self, tensor: Tensor) -> list[Tensor]:
        is_query = type(tensor.op) in (ops.Shape, ops.ShapeN) and tensor not in self._given
        sources = tensor.op.input_tensors if is_query or self._is_derived(tensor) else ()
        return [source for source in sources if source not in self._found]

    def _extents(self, tensor: Tensor) -> list[Extent] | None:
        if tensor.shape is None:
            return None
        derived = (self._is_derived(tensor) and self._derived(tensor.op)) or ()
        pairs = enumerate(zip_longest(tensor.shape, derived[: len(tensor.shape)]))
        return [(extent or frozenset([(tensor, axis)])) if size is None else size for axis, (size, extent) in pairs]

    def _derived(self, op: Operation) -> Sequence[Extent | None] | None:
        """Return what follows from a node's inputs for the first axes of its result."""
        if isinstance(op, ops.Reshape | ops.BroadcastTo):
            return self.named_by(op.shape)
        if isinstance(op, ops.Fill | InputBackprop | AveragePoolGrad):
            named = self.named_by(op.input_tensors[0])
            return named if named and len(named) == op.as_tensor().spec.rank else None
        inputs = [extents for tensor in op.input_tensors if (extents := self.of(tensor)) is not None]
        if not inputs or len(inputs) < len(op.input_tensors):
            return None
        first = inputs[0]
        if isinstance(op, SoftmaxOp | MaximumPoolGrad | GradFromResult):
            return first
        if isinstance(op, GradFromFeatures):
            return inputs[1]
        if isinstance(op, Convolution | Pool):
            return first[:1]
        if isinstance(op, MatrixProduct):
            (left, right), (flips_left, flips_right) = inputs, op.transposed
            return [*broadcast(left[:-2], right[:-2]), left[flips_left - 2], right[-1 - flips_right]]
        if is_pointwise(op):
            return broadcast(*inputs)
        if len(inputs) > 1 and op.input_tensors[1].spec.has_value:
            return _rearranged(op, first, op.input_tensors[1].spec.integers)
        return None


def _rearranged(op: Operation, extents: list[Extent], settings: Sequence[int]) -> list[Extent | None] | None:
    """Return the extents of a node's result, given those of its first input and the elements of its second."""
    if isinstance(op, Reduction):
        axes = shapes.distinct_axes(tuple(settings), len(extents))
        return [1 if axis in axes else size for axis, size in enumerate(extents) if op.keep_dims or axis not in axes]
    if isinstance(op, ops.ExpandDims):
        axis = settings[0] % (len(extents) + 1)
        return [*extents[:axis], 1, *extents[axis:]]
    if isinstance(op, ops.Transpose):
        return [extents[axis] for axis in settings]
    if isinstance(op, ops.PadV2):
        return [None if any(settings[2 * axis : 2 * axis + 2]) else size for axis, size in enumerate(extents)]
    return None


def broadcast(*operands: Sequence[Extent]) -> list[Extent | None]:
    """Return the extents that some operands broadcast to, if they do."""
    result: list[Extent | None] = []
    for extents in zip_longest(*map(reversed, operands), fillvalue=1):
        known = [extent for extent in extents if isinstance(extent, int) and extent != 1]
        axes = frozenset().union(*(extent for extent in extents if isinstance(extent, frozenset)))
        result.append(known[0] if known else None if len(axes) > _MOST_AXES else axes or 1)
    return result[::-1]
