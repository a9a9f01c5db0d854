"""Common subexpression elimination (CSE): computing each distinct value once."""

from collections.abc import Hashable

from graphops.internal_ops.computation import Computation, Replacement
from ops_registry import Operation
from ops_registry.core import dtypes
from ops_registry.core.literal import Literal
from ops_registry.core.shapes import product
from ops_registry.core.spec import MAX_TRACKED_SIZE


def eliminate_common_subexpressions(computation: Computation) -> None:
    """Keep one of each group of stateless nodes with the same type, attrs and inputs."""
    first: dict[Hashable, Operation] = {}

    def rule(op: Operation) -> Replacement:
        if op.stateful or not op.output_tensors:
            return None
        twin = first.setdefault((settings_key(op), op.input_tensors), op)
        return None if twin is op else twin

    computation.rewrite(rule)


def settings_key(op: Operation) -> Hashable:
    """Return what is equal for stateless nodes that compute the same function."""
    return type(op), *((name, _identity(value)) for name, value in op.attrs.items())


def _identity(value: Hashable) -> Hashable:
    """Return what an attr is compared by: a small constant by its bytes, and a float by its text, since 0.0 == -0.0."""
    if isinstance(value, Literal) and (product(value.shape) or 0) <= MAX_TRACKED_SIZE:
        if value.dtype == dtypes.string:
            return value.shape, *value.array.flat
        if not value.dtype.hasobject:
            return value.dtype, value.shape, value.array.tobytes()
    return value.hex() if isinstance(value, float) else value
