"""The rewrites, in the order they are applied."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from graphops.internal_ops.control_flow import Settled
from graphops.passes.computation import Computation, Replacement
from graphops.passes.constant_folding import fold_constants, fold_known_values
from graphops.passes.control_flow.indexing import gather_at_indices
from graphops.passes.control_flow.lowering import lower_control_flow
from graphops.passes.control_flow.scopes import LoweringScope
from graphops.passes.cse import eliminate_common_subexpressions
from graphops.passes.expand import expand
from graphops.passes.explicit_state import StateUse, make_state_explicit
from graphops.passes.projections import hoist_projections
from graphops.passes.simplify import simplify
from ops_registry import Operation, Tensor
from ops_registry.core import Array
from ops_registry.state.variables import VariableOp


class Pipeline(ABC):
    """The abstract methods are what the rewrites ask of the runtime and its device."""

    def rewrite(self, computation: Computation, invariant: Collection[Tensor], depth: int, optimize: bool) -> StateUse:
        """Make a pruned computation runnable, and then fast. It is `depth` functions deep."""
        state = make_state_explicit(computation)
        if optimize:
            scope = LoweringScope(computation, state, set(invariant), state.written, depth, self)
            self.prepare(scope)
            self.lower(scope)
        else:
            expand(computation, self.lowering)
        return state

    def prepare(self, scope: LoweringScope) -> None:
        computation = scope.computation
        expand(computation, self.expansion)
        fold_known_values(computation)
        eliminate_common_subexpressions(computation)
        if lower_control_flow(scope):
            expand(computation, self.expansion)
            fold_known_values(computation)
            eliminate_common_subexpressions(computation)
        if scope.depth and computation.rewrite(gather_at_indices):
            fold_known_values(computation)
            eliminate_common_subexpressions(computation)
        simplify(computation, scope.invariant.intersection(computation.inputs))
        hoist_projections(computation)

    def lower(self, scope: LoweringScope) -> None:
        computation = scope.computation
        expand(computation, self.lowering)
        fold_known_values(computation)
        eliminate_common_subexpressions(computation)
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
