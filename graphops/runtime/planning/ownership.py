"""Making a plan's programs the only owners of its constants, so that a dropped plan frees its weights at once.

A graph is full of reference cycles, so whatever its nodes hold waits for a rare full garbage collection.
"""

from graphops.internal_ops.control_flow import LoweredControlFlow
from ops_registry import Graph, ops


def drop_constants(graph: Graph) -> None:
    """Take the values from the Const nodes of a plan's graph, and from those of its loops and branches."""
    graphs = [graph]
    while graphs:
        for op in graphs.pop():
            if isinstance(op, ops.Const):
                op.attrs = {"dtype": op.dtype}
            elif isinstance(op, LoweredControlFlow):
                graphs += [subgraph.graph for subgraph in op.subgraphs.values()]
