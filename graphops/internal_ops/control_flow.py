"""Lowered control flow: the nodes that hold a loop or branches whose functions have been rewritten."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple, NoReturn, TypeVar

import numpy as np

from graphops.internal_ops.computation import Computation
from ops_registry import Graph, GraphOpsError, Operation, Tensor
from ops_registry.control.functional import truth
from ops_registry.core import Array, Dims, Input, Spec, TypeVariable, output, port
from ops_registry.core.scope import Origin

_Item = TypeVar("_Item")
_Error = TypeVar("_Error", bound=GraphOpsError)


class LoweredSubgraph(NamedTuple):
    """A loop's test or body, or a branch. Its last inputs stand for the tensors `captured` from around it."""

    computation: Computation
    captured: list[Tensor]


class LoweredControlFlow(Operation, registered=False):
    """A node with named `subgraphs`. Its inputs are some of its own, and then what each subgraph has captured."""

    stateful = True  # It may never end, so it is not folded.

    def __init__(
        self,
        graph: Graph,
        origin: Origin,
        own: Sequence[Tensor],
        subgraphs: Mapping[str, LoweredSubgraph],
        specs: Sequence[Spec],
    ) -> None:
        self.subgraphs = {name: subgraph.computation for name, subgraph in subgraphs.items()}
        self._specs, self._spans, inputs = specs, {}, list(own)
        for name, subgraph in subgraphs.items():
            self._spans[name] = slice(len(inputs), len(inputs) + len(subgraph.captured))
            inputs += subgraph.captured
        self._join(graph, graph.unique_name(self.type), inputs, {}, (), origin)

    def _output_specs(self) -> list[Spec]:
        return list(self._specs)

    def captured(self, name: str, inputs: Sequence[_Item]) -> Sequence[_Item]:
        """Given an item for each input, return those for the last inputs of a subgraph."""
        return inputs[self._spans[name]]

    def fixed_inputs(self, name: str) -> list[Tensor]:
        """Return the inputs of a subgraph that stand for what it has captured."""
        inputs, count = self.subgraphs[name].inputs, len(self.captured(name, self.input_tensors))
        return inputs[len(inputs) - count :]


class LoweredLoop(LoweredControlFlow, registered=False):
    """A While. Its own inputs are the first values of what it carries, and its outputs their last values.

    Both subgraphs start with the carried values. The "body" gives their next values. The "test" gives a bool, and then
    new values at the positions `changed_by_test`, which are variables that it writes.
    """

    def __init__(
        self,
        graph: Graph,
        origin: Origin,
        initial: Sequence[Tensor],
        subgraphs: Mapping[str, LoweredSubgraph],
        specs: Sequence[Spec],
        changed_by_test: Sequence[int],
    ) -> None:
        self.changed_by_test = changed_by_test
        super().__init__(graph, origin, initial, subgraphs, specs)


class LoweredIf(LoweredControlFlow, registered=False):
    """An If or a Case.

    Its own inputs are a condition for each branch but the last. It runs the first branch whose condition is true, or
    else the last.
    """

    def __init__(
        self,
        graph: Graph,
        origin: Origin,
        conditions: Sequence[Tensor],
        subgraphs: Mapping[str, LoweredSubgraph],
        specs: Sequence[Spec],
    ) -> None:
        super().__init__(graph, origin, conditions, subgraphs, specs)

    def conditions(self, inputs: Sequence[_Item]) -> Sequence[_Item]:
        return inputs[: len(self.subgraphs) - 1]


class DeferredError(Operation, registered=False):
    """Stands for a whole subgraph that could not be planned. Its shape rule raises the error, if a run reaches it."""

    stateful = True

    def __init__(self, graph: Graph, origin: Origin, error: GraphOpsError, specs: Sequence[Spec]) -> None:
        self.error, self._specs = copy(error), specs  # A copy has no traceback to keep arrays alive.
        self._join(graph, graph.unique_name(self.type), (), {}, (), origin)

    def _output_specs(self) -> list[Spec]:
        return list(self._specs)

    def infer(self) -> NoReturn:
        raise copy(self.error)

    def blame(self, error: _Error, inputs: Sequence[Spec]) -> _Error:
        """The error already names its node."""
        return error


def replace_with_error(computation: Computation, origin: Origin, error: GraphOpsError) -> None:
    """Replace all of a subgraph with a node that raises `error` if a run ever reaches it."""
    node = DeferredError(computation.graph, origin, error, [Spec(t.dtype, t.shape) for t in computation.outputs])
    computation.outputs, computation.effects = list(node.output_tensors), [node]


class Truth(Operation, registered=False):
    """The truth of a loop's or a branch's predicate that is not a bool."""

    predicate: Input = port(TypeVariable("T"))
    is_true = output(np.bool_)

    def infer(self, predicate: Spec) -> Dims:
        return ()

    def reference(self, predicate: Array) -> bool:
        return truth(predicate)
