"""Scheduling: ordering nodes so that peak memory is low, and stateful nodes keep their order."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from math import prod

from ops_registry import Operation, Tensor, ops
from ops_registry.array.scattering import TensorScatter
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.traversal import sources_first

_ASSUMED_SIZE = 64  # of an axis that only a run will tell
_UPDATES = (
    *(TensorScatter, ops.TensorStridedSliceUpdate, ops.XlaDynamicUpdateSlice),
    *(ops.TensorListSetItem, ops.TensorListPushBack, ops.TensorListPopBack, ops.TensorListScatterIntoExistingList),
)


def order_nodes(
    stages: Mapping[Operation, tuple[int, int]], before: Mapping[Operation, Sequence[Operation]]
) -> list[Operation]:
    """Order the nodes of `stages`, which lists them topologically, stage by stage.

    The order is depth first, so a value is computed when it is about to be used. Of a node's
    inputs, the one that needs most memory goes first (Sethi and Ullman, 1970), while the others are not yet held.
    A node that frees at least as much as it takes does not wait for its turn. An update of a value that others read
    waits as long as it can, since it works in place only if it is the last.
    """
    sources = {
        op: list(dict.fromkeys([*(t.op for t in op.input_tensors if t.op in stages), *before.get(op, ())]))
        for op in stages
    }
    sizes = {tensor: _estimated_bytes(tensor) for op in stages for tensor in op.output_tensors}
    takes = {op: sum(sizes[tensor] for tensor in op.output_tensors) for op in stages}
    readers = Counter(tensor for op in stages for tensor in set(op.input_tensors))
    turns = _depth_first_turns(sources, takes)

    def priority(op: Operation) -> tuple[tuple[int, int], bool, bool, bool, int]:
        check_deadline()
        frees = sum(sizes.get(tensor, 0) / readers[tensor] for tensor in set(op.input_tensors))
        waits = isinstance(op, _UPDATES) and readers[op.input_tensors[0]] > 1
        return stages[op], waits, bool(op.output_tensors), takes[op] > frees, turns[op]

    sorter, ready, order = TopologicalSorter(sources), list[tuple[object, Operation]](), []
    sorter.prepare()
    while sorter.is_active():
        for op in sorter.get_ready():
            heappush(ready, (priority(op), op))  # No two have the same turn.
        order.append(op := heappop(ready)[1])
        sorter.done(op)
    return order


def _depth_first_turns(
    sources: Mapping[Operation, list[Operation]], takes: dict[Operation, int]
) -> dict[Operation, int]:
    peaks: dict[Operation, int] = {}

    def hungriest_first(nodes: Iterable[Operation]) -> list[Operation]:
        return sorted(nodes, key=lambda op: takes[op] - peaks[op])

    for op in sources:
        held = peak = 0
        for source in hungriest_first(sources[op]):
            peak, held = max(peak, held + peaks[source]), held + takes[source]
        peaks[op] = max(peak, held + takes[op])

    read = {source for others in sources.values() for source in others}
    ends = hungriest_first(op for op in sources if op not in read)
    order = sources_first(ends, lambda op: hungriest_first(sources[op]))
    return {op: turn for turn, op in enumerate(order)}


def _estimated_bytes(tensor: Tensor) -> int:
    dims = (None, None) if tensor.shape is None else tensor.shape
    return prod(_ASSUMED_SIZE if size is None else size for size in dims) * tensor.dtype.itemsize
