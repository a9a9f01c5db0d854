"""A graph's nodes as flat records, since pickle would recurse once for each node of a chain."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ops_registry.core.function import Function
from ops_registry.core.spec import Spec
from ops_registry.core.tensor import output_of
from ops_registry.core.traversal import sources_first

if TYPE_CHECKING:
    from ops_registry.core.graph import Graph
    from ops_registry.core.operation import Operation

_LINKS = ("graph", "serial", "input_tensors", "control_inputs", "output_tensors")


class _Record(NamedTuple):
    op_class: type["Operation"]
    fields: dict[str, Any]  # all that a node holds but its links
    inputs: list[tuple[str, int]]
    control_inputs: list[str]
    outputs: list[Spec]


class FlatNodes:
    """Nodes that refer to their inputs by name."""

    def __init__(self, operations: Sequence["Operation"]) -> None:
        # Pickle meets these first, and so is done with each function before it comes to one that calls it.
        self._innermost_first = sources_first(_traced(operations), lambda outer: _traced(outer.region.operations()))
        self._records = list(map(_record, operations))

    def add_to(self, graph: "Graph") -> None:
        """Inputs are linked last, because those of a TF1 loop form a cycle."""
        added = [record.op_class.unlinked(graph, record.fields, record.outputs) for record in self._records]
        for op, record in zip(added, self._records, strict=True):
            op.control_inputs = tuple(map(graph.node, record.control_inputs))
            graph.rewire(op, [output_of(graph.node(name), index) for name, index in record.inputs])


def _record(op: "Operation") -> _Record:
    return _Record(
        type(op),
        {name: value for name, value in vars(op).items() if name not in _LINKS},
        [(tensor.op.name, tensor.index) for tensor in op.input_tensors],
        [before.name for before in op.control_inputs],
        [tensor.spec for tensor in op.output_tensors],
    )


def _traced(operations: Iterable["Operation"]) -> list[Function]:
    """Return the functions of `operations`, but for those of a file, which travel undecoded."""
    return [function for op in operations for function in op.functions() if type(function) is Function]
