"""Moving work out of the run: what depends on no input, or only on inputs that seldom change."""

from collections.abc import Callable
from typing import TypeAlias

from graphops.passes.computation import Computation, Replacement
from graphops.passes.invariants import split_invariant
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.literal import Literal

Evaluate: TypeAlias = Callable[[Computation], list[Array]]


def fold_known_values(computation: Computation) -> None:
    """Replace the tensors whose values inference has found, such as static shapes, with constants."""

    def rule(op: Operation) -> Replacement:
        specs = [tensor.spec for tensor in op.output_tensors]
        if isinstance(op, ops.Const) or not specs or not all(spec.has_value for spec in specs):
            return None
        return [_constant(spec.array) for spec in specs]

    computation.rewrite(rule)


def fold_constants(computation: Computation, evaluate: Evaluate) -> None:
    """Compute all that depends on no input, in one run, and put constants in its place."""
    invariant = split_invariant(computation, ())
    if not invariant.outputs:
        return
    values = dict(zip(invariant.outputs, evaluate(invariant), strict=True))

    def rule(op: Operation) -> Replacement:
        if values.keys().isdisjoint(op.output_tensors):
            return None
        return [_constant(values[tensor]) if tensor in values else tensor for tensor in op.output_tensors]

    computation.rewrite(rule)


def _constant(value: Array) -> Tensor:
    return ops.Const(value=Literal.of(value), dtype=value.dtype).output
