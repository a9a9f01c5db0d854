"""The node for an If, a Case or a While whose state is explicit, until it is lowered."""

from collections.abc import Mapping, Sequence
from itertools import islice

from ops_registry import Operation, Tensor
from ops_registry.control.functional import Branching, FunctionOp, Loop
from ops_registry.core import Spec
from ops_registry.core.function import Function
from ops_registry.state.variables import VariableOp


class FunctionalControlFlow(Operation, registered=False):
    """Runs the functions of `op`, which have not been rewritten yet.

    Its inputs are those of `op`, less the variables at the positions in `handles`, and then the
    values of the variables that are `changed`. Its outputs are those of `op`, less what a loop
    leaves as it is, and then the new values of the variables that may be `written`.
    """

    stateful = True

    def __init__(
        self,
        op: FunctionOp,
        handles: Mapping[int, VariableOp],
        values: Sequence[Tensor],
        changed: Mapping[str, Tensor],
        written: Sequence[VariableOp],
    ) -> None:
        if isinstance(op, Loop) and op.body is op.cond:  # The two are told apart by identity.
            op.attrs = op.attrs | {"body": Function.of(op.body.name, op.body.region)}
        self.op, self.handles, self.changed, self.written = op, handles, list(changed), written
        self.invariant = op.invariant_positions() if isinstance(op, Loop) else []
        self.computed = [position for position in range(len(op.output_tensors)) if position not in self.invariant]
        self.positions = [position for position in range(len(op.input_tensors)) if position not in handles]
        self._join(op.graph, f"{op.name}:control", [*values, *changed.values()], {}, (), op.origin)

    def _output_specs(self) -> list[Spec]:
        return [self.op.output_tensors[position].spec for position in self.computed] + [h.content for h in self.written]

    @property
    def arguments(self) -> dict[int, Tensor]:
        """The inputs that the functions take, by their position among the inputs of `op`."""
        return dict(islice(zip(self.positions, self.input_tensors, strict=False), isinstance(self.op, Branching), None))

    @property
    def changed_values(self) -> dict[str, Tensor]:
        return dict(zip(self.changed, self.input_tensors[len(self.positions) :], strict=True))

    def results(self) -> list[Tensor]:
        """Return what replaces each output of `op`."""
        computed = dict(zip(self.computed, self.output_tensors, strict=False))
        count = len(self.op.output_tensors)
        return [
            computed[position] if position in computed else self.op.input_tensors[position] for position in range(count)
        ]

    def updates(self) -> Sequence[Tensor]:
        """Return the new value of each variable in `written`."""
        return self.output_tensors[len(self.computed) :]
