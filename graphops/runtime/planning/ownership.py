"""Making a plan's segments the only owners of its constants, so that a dropped plan frees its weights at once.

A graph is full of reference cycles, so whatever its nodes hold waits for a rare full garbage collection.
"""

from collections.abc import Iterable
from weakref import ref

from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.runtime.planning.region import Nodes, Region
from ops_registry import Graph, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.literal import Literal


class _WeakLiteral(Literal):
    """A constant's value as a weak reference to the array that a segment owns. Fallbacks are planned from these."""

    def __init__(self, array: Array) -> None:
        self.dtype, self.shape, self._array = array.dtype, array.shape, ref(array)

    @property
    def array(self) -> Array:
        array = self._array()
        assert array is not None
        return array


def weaken_references(graph: Graph, segments: Iterable[Nodes]) -> None:
    """Leave a plan's graph, and those of its loops and branches, only weak references to what `segments` hold."""
    owned = {tensor: array for segment in segments for tensor, array in _constants_within(segment).items()}
    graphs = [graph]
    while graphs:
        for op in graphs.pop():
            if isinstance(op, ops.Const):
                array = owned.get(op.output)
                op.attrs = {"dtype": op.dtype} | ({} if array is None else {"value": _WeakLiteral(array)})
            elif isinstance(op, LoweredControlFlow):
                graphs += [subgraph.graph for subgraph in op.subgraphs.values()]


def _constants_within(nodes: Nodes) -> dict[Tensor, Array]:
    subgraphs = (
        [subgraph for subgraphs in nodes.subgraphs.values() for subgraph in subgraphs.values()]
        if isinstance(nodes, Region)
        else []
    )
    return {
        tensor: array for subgraph in subgraphs for tensor, array in _constants_within(subgraph).items()
    } | nodes.constants
