"""Copying the part of a graph that some outputs need into a graph of its own, with the same names."""

from collections.abc import Sequence
from typing import Any

from graphops.formats.encoding import PRODUCER
from graphops.formats.messages import GraphDef
from ops_registry import Graph, InvalidArgumentError, Operation, Tensor, ops
from ops_registry.core import dtypes
from ops_registry.core.copying import CopyNode, copy_nodes
from ops_registry.core.function import FunctionBody

_OLDEST_VERSION = 22  # From here on, an empty placeholder shape means a scalar, as it does in a Graph.


def empty_like(graph: Graph) -> Graph:
    """Return a new graph of the same version, since TensorFlow refuses old ops in newer graphs."""
    result = Graph()
    result.source = GraphDef()
    result.source.versions.producer = (
        PRODUCER if graph.source is None else max(graph.source.versions.producer, _OLDEST_VERSION)
    )
    return result


def extract(into: Graph, regions: Sequence[FunctionBody], copy: CopyNode | None = None) -> dict[Any, Any]:
    """Copy what the regions need, and return the copy of each node and tensor.

    An input becomes a placeholder, unless it is one or another region computes it.
    """
    needed = {op for region in regions for op in _with_own_placeholders(region).operations()}
    inputs = dict.fromkeys(tensor for region in regions for tensor in region.inputs)
    given = {tensor: _placeholder(into, tensor) for tensor in inputs if tensor.op not in needed}

    def plain_copy(op: Operation, inputs: Sequence[Tensor], controls: Sequence[Operation]) -> Operation:
        return op.copy(into, op.name, inputs, controls)

    return copy_nodes(sorted(needed, key=lambda op: op.serial), given, copy or plain_copy)


def _with_own_placeholders(region: FunctionBody) -> FunctionBody:
    """Move the inputs that are placeholders into a region, so that they are copied with their defaults."""
    own = [tensor for tensor in region.inputs if isinstance(tensor.op, ops.Placeholder | ops.PlaceholderWithDefault)]
    return FunctionBody.of(region.inputs.keys() - own, [*own, *region.outputs], region.targets)


def placeholder_name(tensor: Tensor) -> str:
    """Return the name of the node that takes an input's place."""
    return f"{tensor.op.name}/output_{tensor.index}" if tensor.index else tensor.op.name


def _placeholder(graph: Graph, tensor: Tensor) -> Tensor:
    if tensor.dtype == dtypes.unknown:
        raise InvalidArgumentError(f"{tensor.name!r} cannot be an input, since no known op tells its dtype")
    attrs = {"dtype": tensor.dtype, "shape": tensor.shape}
    return ops.Placeholder.restore(graph, placeholder_name(tensor), (), attrs, (), tensor.op.origin).output
