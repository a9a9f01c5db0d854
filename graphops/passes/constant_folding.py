"""Constant folding: replacing the work that depends on no input with its results.

The passes call no kernel, so folding has two halves. `split_constants` finds the work, the runtime evaluates it on the
device's own kernels, which is how constant weights get packed, and `substitute_constants` puts the results in its
place.
"""

from collections.abc import Mapping

from graphops.passes.computation import Computation, Replacement
from graphops.passes.invariants import split_invariant
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.literal import Literal


def fold_known_values(computation: Computation) -> None:
    """Replace the tensors whose values inference has found, such as static shapes, with constants."""

    def rule(op: Operation) -> Replacement:
        specs = [tensor.spec for tensor in op.output_tensors]
        if isinstance(op, ops.Const) or not specs or not all(spec.has_value for spec in specs):
            return None
        return [_constant(spec.array) for spec in specs]

    computation.rewrite(rule)


def split_constants(computation: Computation) -> Computation:
    """Return the work that depends on no input. Its outputs are the values that the rest of `computation` reads."""
    return split_invariant(computation, ())


def substitute_constants(computation: Computation, values: Mapping[Tensor, Array]) -> None:
    """Put Const nodes in place of the tensors that have been evaluated."""

    def rule(op: Operation) -> Replacement:
        if values.keys().isdisjoint(op.output_tensors):
            return None
        return [_constant(values[tensor]) if tensor in values else tensor for tensor in op.output_tensors]

    computation.rewrite(rule)


def _constant(value: Array) -> Tensor:
    return ops.Const(value=Literal.of(value), dtype=value.dtype).output
