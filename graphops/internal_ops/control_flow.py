"""Lowered control flow: the nodes that hold a loop or branches whose functions have been rewritten to run on a tape."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import NamedTuple, NoReturn, TypeVar

from graphops.internal_ops.computation import Computation
from ops_registry import Graph, GraphOpsError, Operation, Tensor
from ops_registry.core import Spec
from ops_registry.core.scope import Origin

_Item = TypeVar("_Item")
_Error = TypeVar("_Error", bound=GraphOpsError)


class LoweredSubgraph(NamedTuple):
    """A loop's test or body, or a branch. Its last inputs stand for the tensors `captured` from around it."""

    computation: Computation
    captured: list[Tensor]
    shape_determining: Collection[Tensor]  # the inputs whose values decide its shapes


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
        self.shape_determining: list[int] = []  # the positions of the inputs whose values decide shapes
        self._specs, self._spans, inputs = specs, {}, list(own)
        for name, subgraph in subgraphs.items():
            self._spans[name] = slice(len(inputs), len(inputs) + len(subgraph.captured))
            fixed = subgraph.computation.inputs[len(subgraph.computation.inputs) - len(subgraph.captured) :]
            self.shape_determining += [
                place for place, t in enumerate(fixed, len(inputs)) if t in subgraph.shape_determining
            ]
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
    """A While that runs on a tape.

    Its own inputs are the first values of what it carries, and then the length of each sequence it fills. Both
    subgraphs start with the carried values. The "test" gives a bool. The "body" gives their next values, and then an
    index and a row for each sequence. The outputs are the last values, and the sequences, which are zero where no row
    was put.
    """

    def __init__(
        self,
        graph: Graph,
        origin: Origin,
        initial: Sequence[Tensor],
        lengths: Sequence[Tensor],
        subgraphs: Mapping[str, LoweredSubgraph],
        specs: Sequence[Spec],
    ) -> None:
        self.carried, self.filled = len(initial), len(lengths)
        super().__init__(graph, origin, [*initial, *lengths], subgraphs, specs)
        self.shape_determining += range(self.carried, self.carried + self.filled)

    def lengths(self, inputs: Sequence[_Item]) -> Sequence[_Item]:
        return inputs[self.carried : self.carried + self.filled]

    def writes(self, results: Sequence[_Item]) -> list[tuple[_Item, _Item]]:
        """Given an item for each of the body's outputs, return those for each sequence's index and row."""
        return list(zip(results[self.carried :: 2], results[self.carried + 1 :: 2], strict=True))


class LoweredIf(LoweredControlFlow, registered=False):
    """An If or a Case that runs on a tape.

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
    """Stands for a whole subgraph that could not be planned, so that the error fails only a run that reaches it.

    Its shape rule raises the error. That keeps its loop or branch off the tape, and Python steps through that instead.
    """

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
