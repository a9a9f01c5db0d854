"""The rewrites, in the order they are applied."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from graphops.internal_ops.control_flow import Settled
from graphops.passes.computation import Computation, Replacement
from graphops.passes.constant_folding import fold_constants, fold_known_values
from graphops.passes.control_flow.indexing import gather_at_indices
from graphops.passes.control_flow.lowering import nest
from graphops.passes.control_flow.scopes import Level
from graphops.passes.cse import merge_duplicates
from graphops.passes.expand import expand
from graphops.passes.explicit_state import StateUse, make_state_explicit
from graphops.passes.projections import hoist_projections
from graphops.passes.simplify import simplify
from ops_registry import Operation, Tensor
from ops_registry.core import Array
from ops_registry.state.variables import VariableOp


class Pipeline(ABC):
    """The abstract methods are what the rewrites ask of the runtime and its device."""

    def rewrite(self, computation: Computation, steady: Collection[Tensor], depth: int, optimize: bool) -> StateUse:
        """Make a pruned computation runnable, and then fast. It is `depth` functions deep."""
        state = make_state_explicit(computation)
        if optimize:
            level = Level(computation, state, set(steady), state.written, depth, self)
            self.prepare(level)
            self.lower(level)
        else:
            expand(computation, self.lowering)
        return state

    def prepare(self, level: Level) -> None:
        computation = level.computation
        expand(computation, self.expansion)
        fold_known_values(computation)
        merge_duplicates(computation)
        if nest(level):
            expand(computation, self.expansion)
            fold_known_values(computation)
            merge_duplicates(computation)
        if level.depth and computation.rewrite(gather_at_indices):
            fold_known_values(computation)
            merge_duplicates(computation)
        simplify(computation, level.steady.intersection(computation.inputs))
        hoist_projections(computation)

    def lower(self, level: Level) -> None:
        computation = level.computation
        expand(computation, self.lowering)
        fold_known_values(computation)
        merge_duplicates(computation)
        fold_constants(computation, self.evaluate)

    @abstractmethod
    def expansion(self, op: Operation) -> Replacement:
        """Replace an op with simpler ops that any device has."""

    @abstractmethod
    def lowering(self, op: Operation) -> Replacement:
        """Replace an op with its expansion, or with the form that its kernel needs."""

    @abstractmethod
    def evaluate(self, constants: Computation) -> list[Array]:
        """Run a computation that has no inputs."""

    @abstractmethod
    def settle(self, computation: Computation, fixed: Sequence[Tensor]) -> Settled | None: ...

    @abstractmethod
    def has_value(self, handle: VariableOp) -> bool: ...
