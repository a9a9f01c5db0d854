"""A Computation: the graph that the passes rewrite, with its inputs, outputs and effects."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias

from ops_registry import Graph, Operation, Tensor
from ops_registry.core import Operand
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.operation import as_tensors
from ops_registry.core.scope import Origin, Scope, entered
from ops_registry.core.traversal import sources_first

Replacement: TypeAlias = Operand | Sequence[Operand] | None
Rule: TypeAlias = Callable[[Operation], Replacement]
"""Given a node, builds what replaces its outputs, or returns None to keep it."""


@dataclass
class Computation:
    """The nodes that lead from `inputs` to `outputs` and `effects`, in a private copy of the user's graph.

    `effects` are the nodes that run even if nothing uses their outputs. Any other node of `graph` is dead.
    """

    graph: Graph
    inputs: list[Tensor]
    outputs: list[Tensor]
    effects: list[Operation] = field(default_factory=list)

    def operations(self) -> list[Operation]:
        """Return the live nodes, each after its inputs."""
        given = set(self.inputs)
        roots = self.effects + [tensor.op for tensor in self.outputs if tensor not in given]
        return sources_first(roots, lambda op: [tensor.op for tensor in op.input_tensors if tensor not in given])

    def rewrite(self, rule: Rule, order: Sequence[Operation] | None = None) -> bool:
        """Apply `rule` once to each node, inputs first. Return whether anything changed."""
        tensors: dict[Tensor, Tensor] = {}
        replaced: dict[Operation, list[Tensor]] = {}
        for op in self.operations() if order is None else order:
            check_deadline()
            if not tensors.keys().isdisjoint(op.input_tensors):
                self.graph.rewire(op, [tensors.get(tensor, tensor) for tensor in op.input_tensors])
            with self.building(op.origin):
                result = rule(op)
            if result is not None:
                replaced[op] = as_tensors(result)
                tensors.update(zip(op.output_tensors, replaced[op], strict=True))
        self.outputs = [tensors.get(tensor, tensor) for tensor in self.outputs]
        successors = ([t.op for t in replaced[op] if t.op.stateful] if op in replaced else [op] for op in self.effects)
        self.effects = list(dict.fromkeys(chain.from_iterable(successors)))
        return bool(replaced)

    def readers(self) -> dict[Tensor, list[Operation]]:
        """Return the live nodes that take each tensor, once for each time they do."""
        readers: dict[Tensor, list[Operation]] = defaultdict(list)
        for op in self.operations():
            for tensor in op.input_tensors:
                readers[tensor].append(op)
        return readers

    def building(self, origin: Origin) -> AbstractContextManager[None]:
        """Return a context in which new nodes join this graph, and errors in them name the user's node `origin`."""
        return entered(Scope(self.graph, origin=origin))
