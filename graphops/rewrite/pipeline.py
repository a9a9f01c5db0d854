"""The rewrites, in the order they are applied."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from graphops.rewrite.computation import Computation, Replacement
from graphops.rewrite.expand import expand
from graphops.rewrite.fold import fold_constants, fold_known_values
from graphops.rewrite.merge import merge_duplicates
from graphops.rewrite.nesting.indexing import gather_at_indices
from graphops.rewrite.nesting.levels import Level
from graphops.rewrite.nesting.nest import nest
from graphops.rewrite.nesting.nodes import Settled
from graphops.rewrite.projections import hoist_projections
from graphops.rewrite.simplify import simplify
from graphops.rewrite.state import StateUse, make_state_explicit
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
