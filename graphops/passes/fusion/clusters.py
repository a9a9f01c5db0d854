"""Clustering for elementwise fusion: choosing which nodes share a kernel, without making a cycle.

A sweep numbers the clusters in topological levels. It gives each a level above those of its neighbours on one side, or
else joins it with the highest of them. Every edge between two clusters then changes level, so they form no cycle. The
first sweep goes backward, so that a value is computed where it is first needed. The second lets what is left over join
its sources.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise
from typing import TypeAlias

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.fusion.fusible import data_of, drops_axis, is_rowwise
from graphops.internal_ops.fusion.ir import weight_of
from graphops.internal_ops.shape_check import Check
from ops_registry import Operation, Tensor, ops
from ops_registry.core.shapes import Shape
from ops_registry.core.traversal import sources_first
from ops_registry.math.reductions import Reduction

MAX_NODES = 48
MAX_SOURCES = 12  # computed tensors, which must all be in memory at once
_MAX_UNKNOWNS = 8

_Width: TypeAlias = int | frozenset[Tensor]
"""The size of a last axis, or else the tensors whose last axes broadcast to it."""

_Outline: TypeAlias = tuple[bool, ...] | None
"""Whether each axis is known to have size 1, from the first that is not."""

_Edges: TypeAlias = Mapping[Operation, list[tuple[Operation, bool]]]
"""Each node's neighbours on one side, and whether a kernel could hold both."""


@dataclass(eq=False)
class _Cluster:
    nodes: list[Operation]
    outline: _Outline = None
    sources: set[Tensor] = field(default_factory=set)
    widths: set[_Width] = field(default_factory=set)  # of the rows that it reduces, or combines with a reduction
    reduces: bool = False
    level: int = 0


def find_clusters(
    computation: Computation,
    operations: Sequence[Operation],
    fusible: set[Operation],
    source_of: Callable[[Tensor], Tensor],
) -> list[list[Operation]]:
    """Partition the `fusible` nodes. `source_of` gives the tensor whose memory is read for an operand."""
    given, fetched = set(computation.inputs), set(computation.outputs)
    operations = [op for op in operations if not isinstance(op, Check | ops.Const)]
    clusters = {op: _Cluster([op]) for op in operations}
    _describe(clusters, [op for op in operations if op in fusible])
    edges = [(t.op, op) for op in operations for t in op.input_tensors if t not in given and t.op in clusters]
    edges += pairwise(op for op in computation.effects if op.stateful)
    readers, producers = defaultdict(list), defaultdict(list)
    for first, second in edges:
        joinable = first in fusible and second in fusible and not drops_axis(first)
        readers[first].append((second, joinable))
        producers[second].append((first, joinable))
    for op in fusible:
        clusters[op].sources = {t for t in map(source_of, data_of(op)) if t not in given and t.op in clusters}

    repeatable = {op for op in fusible if _is_cheap(op) and op.as_tensor() not in fetched}
    order = sources_first(operations, lambda op: [producer for producer, _ in producers[op]])
    _sweep([clusters[op] for op in reversed(order)], clusters, readers, repeatable)
    _sweep(sorted(dict.fromkeys(clusters.values()), key=lambda cluster: -cluster.level), clusters, producers, set())
    return [cluster.nodes for cluster in dict.fromkeys(clusters.values()) if cluster.nodes[0] in fusible]


def _sweep(
    order: Iterable[_Cluster], clusters: dict[Operation, _Cluster], edges: _Edges, repeatable: set[Operation]
) -> None:
    """Give each cluster in `order` its level, or join it with its highest neighbours along `edges`.

    A `repeatable` node may join a larger cluster that alone reads it, and be computed anew for each element.
    """
    for cluster in order:
        neighbours = [(clusters[other], joinable) for op in cluster.nodes for other, joinable in edges[op]]
        neighbours = [(other, joinable) for other, joinable in neighbours if other is not cluster]
        level = max((other.level for other, _ in neighbours), default=0)
        cluster.level = level + 1
        if not neighbours or not all(joinable for other, joinable in neighbours if other.level == level):
            continue
        base, *others = dict.fromkeys(other for other, _ in neighbours if other.level == level)
        repeats = cluster.nodes[0] in repeatable and all(other is base for other, _ in neighbours)
        if repeats or all(_alike(other.outline, base.outline) for other in (cluster, *others)):
            _join_if_fit(base, [*others, cluster], clusters)


def _join_if_fit(base: _Cluster, others: list[_Cluster], clusters: dict[Operation, _Cluster]) -> None:
    parts = [base, *others]
    if sum(len(part.nodes) for part in parts) > MAX_NODES:
        return
    sources = {tensor for part in parts for tensor in part.sources if clusters[tensor.op] not in parts}
    widths, reduces = {width for part in parts for width in part.widths}, any(part.reduces for part in parts)
    if len(sources) > MAX_SOURCES or (reduces and len(widths) > 1):
        return
    base.sources, base.widths, base.reduces = sources, widths, reduces
    for other in others:
        base.nodes += other.nodes
        clusters.update(dict.fromkeys(other.nodes, base))


def _is_cheap(op: Operation) -> bool:
    on_integers = any(tensor.dtype.kind in "iu" for tensor in op.input_tensors)
    return weight_of(op.type) == 1 and not on_integers and not is_rowwise(op)


def _describe(clusters: dict[Operation, _Cluster], fusible: Sequence[Operation]) -> None:
    """Fill in what decides whether nodes can walk the same rows.

    A kernel reduces over the width of all that a result depends on, so the two must be sure to be equal.
    """
    widths: dict[Tensor, _Width] = {}
    reduced: set[Tensor] = set()  # what follows from a reduction
    for op in fusible:
        cluster, result = clusters[op], op.as_tensor()
        width = _widest([widths.get(tensor) or _own_width(tensor) for tensor in data_of(op)], result)
        widths[result] = 1 if isinstance(op, Reduction) else width
        cluster.reduces = is_rowwise(op)
        shape = op.input_tensors[0].shape if cluster.reduces else result.shape
        if drops_axis(op):
            del widths[result]
        if cluster.reduces or not reduced.isdisjoint(op.input_tensors):
            cluster.widths = {width} - {1}
            shape = (*shape[:-1], None) if shape else shape  # One number for each row is computed once for each row.
            reduced.update([] if drops_axis(op) else [result])
        cluster.outline = _outline(shape)


def _own_width(tensor: Tensor) -> _Width:
    size = None if tensor.shape is None else (1, *tensor.shape)[-1]
    return size or frozenset([tensor])


def _widest(widths: list[_Width], result: Tensor) -> _Width:
    known = max((width for width in widths if isinstance(width, int)), default=1)
    unknowns = frozenset().union(*(width for width in widths if not isinstance(width, int)))
    if known > 1 or not unknowns:
        return known
    return unknowns if len(unknowns) <= _MAX_UNKNOWNS else frozenset([result])


def _outline(shape: Shape) -> _Outline:
    return None if shape is None else tuple(dropwhile(bool, (size == 1 for size in shape)))


def _alike(first: _Outline, second: _Outline) -> bool:
    """Return whether neither is likely to be broadcast over the other. A vector is, over a tensor of unknown rank."""
    if first is None or second is None:
        known = first if second is None else second
        return known is None or known.count(False) > 1
    return first == second
