"""Telling the parts of a training graph apart, so that its likely outputs are those of the model that it trains."""

import re

from ops_registry import Graph, Operation
from ops_registry.core.traversal import sources_first
from ops_registry.shaping import ShapeQuery
from ops_registry.variables import VariableOp

_OPTIMIZER = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]\w*")
_GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")


def is_training_graph(graph: Graph) -> bool:
    return any(_OPTIMIZER.fullmatch(op.type) for op in graph)


def starts_training(op: Operation) -> bool:
    """Return whether a node of a training graph is an optimizer's step, or part of a gradient by its name."""
    return bool(_OPTIMIZER.fullmatch(op.type) or _GRADIENT_SCOPE.search(op.name))


def learned(graph: Graph) -> set[Operation]:
    """Return the nodes that depend on the value of a variable. The others are mostly spare ends of helpers."""

    def readers(op: Operation) -> list[Operation]:
        users = (user for tensor in op.output_tensors for user in tensor.consumers)
        return [user for user in users if not isinstance(user, ShapeQuery) and "Initialized" not in user.type]

    variables: list[Operation] = [op for op in graph if isinstance(op, VariableOp)]
    return set(sources_first(variables, readers))
