"""Copying the part of a graph that some outputs need into a graph of its own, with the same names."""

from collections.abc import Iterable, Sequence
from typing import Any

from graphops.formats.encoding import PRODUCER
from graphops.formats.messages import GraphDef
from ops_registry import Graph, Operation, Tensor, ops
from ops_registry.core.copying import CopyNode, copy_nodes
from ops_registry.core.function import Region

_OLDEST_VERSION = 22  # From here on, an empty placeholder shape means a scalar, as it does in a Graph.


def empty_like(graph: Graph) -> Graph:
    """Return a new graph of the same version, since TensorFlow refuses old ops in newer graphs."""
    result = Graph()
    result.source = GraphDef()
    result.source.versions.producer = (
        PRODUCER if graph.source is None else max(graph.source.versions.producer, _OLDEST_VERSION)
    )
    return result


def extract(
    into: Graph, inputs: Iterable[Tensor], roots: Sequence[Tensor | Operation], copy: CopyNode | None = None
) -> dict[Any, Any]:
    """Copy what `roots` need, with a placeholder for each of `inputs`, and return the copy of each node and tensor."""
    sources = (ops.Placeholder, ops.PlaceholderWithDefault)
    kept = [tensor for tensor in inputs if isinstance(tensor.op, sources)]
    cut = [tensor for tensor in inputs if not isinstance(tensor.op, sources)]
    tensors = [root for root in roots if isinstance(root, Tensor)]
    operations = Region.of(cut, [*kept, *tensors], [root for root in roots if isinstance(root, Operation)]).operations()
    given = {}
    for tensor in cut:
        name = (
            tensor.op.name
            if tensor.index == 0 and tensor.op not in operations
            else f"{tensor.op.name}/output_{tensor.index}"
        )
        attrs = {"dtype": tensor.dtype, "shape": tensor.shape}
        given[tensor] = ops.Placeholder.restore(into, name, (), attrs, (), tensor.op.origin).output
    return copy_nodes(
        operations, given, copy or (lambda op, inputs, controls: op.copy(into, op.name, inputs, controls))
    )
