"""Constant folding: replacing the work that depends on no input with its results.

The passes call no kernel, so folding has two halves. `split_constants` finds the work, the runtime evaluates it on the
device's own kernels, which is how constant weights get packed, and `substitute_constants` puts the results in its
place.
"""

from collections.abc import Callable, Mapping

from graphops.internal_ops.computation import Computation, Replacement
from graphops.passes.invariants import split_invariant
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.literal import Literal


def fold_known_values(computation: Computation) -> None:
    """Replace the tensors whose values inference has found, such as static shapes, with constants."""

    operations = computation.operations()
    known = {op for op in operations if not isinstance(op, ops.Const) and op.output_tensors and _has_values(op)}
    if known:
        computation.rewrite(lambda op: [_constant(t.spec.array) for t in op] if op in known else None, operations)


def _has_values(op: Operation) -> bool:
    return all(tensor.spec.has_value for tensor in op.output_tensors)


def split_constants(computation: Computation) -> Computation:
    """Return the work that depends on no input. Its outputs are the values that the rest of `computation` reads."""
    return split_invariant(computation, ())


def substitute_constants(computation: Computation, values: Mapping[Tensor, Array]) -> None:
    """Put Const nodes in place of the tensors that have been evaluated."""

    def rule(op: Operation) -> Replacement:
        if values.keys().isdisjoint(op.output_tensors):
            return None
        return [
            _constant(values[tensor], Literal.holding) if tensor in values else tensor for tensor in op.output_tensors
        ]

    computation.rewrite(rule)


def _constant(value: Array, wrap: Callable[[Array], Literal] = Literal.of) -> Tensor:
    return ops.Const(value=wrap(value), dtype=value.dtype).output
