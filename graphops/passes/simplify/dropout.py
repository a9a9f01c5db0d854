"""Removing dropout whose rate is zero, as a frozen model's often is. Its random stream still advances."""

from graphops.internal_ops.computation import Replacement
from graphops.passes.simplify.arithmetic import FULL_FLOATS, scalar_beside
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.sizes import is_shape_of
from ops_registry import Tensor, ops
from ops_registry.core import dtypes
from ops_registry.random.distributions import UniformFloats


def drop_idle_dropout(op: ops.Mul, context: Context) -> Replacement:
    """The mask is `floor(1 + u)` or `u >= 0`, for `u` drawn from [0, 1)."""
    x, mask = op.x, op.y.op
    if not dtypes.is_in(x.dtype, FULL_FLOATS):
        return None
    if type(mask) is ops.Floor:
        fractions = _less(mask.x, 1)
    elif type(mask) is ops.Cast and type(test := mask.x.op) is ops.GreaterEqual:
        fractions = test.x if scalar_beside(test.x, test.y) == 0 else None
    else:
        return None
    if fractions is None:
        return None
    unshifted = _less(fractions, 0)
    draw = (fractions if unshifted is None else unshifted).op
    return x if isinstance(draw, UniformFloats) and is_shape_of(draw.shape, x) else None


def _less(total: Tensor, constant: int) -> Tensor | None:
    """Return the other term, if `total` is a sum with this constant."""
    terms = total.op.input_tensors if type(total.op) is ops.AddV2 else ()
    return next((x for x, y in zip(terms, terms[::-1], strict=True) if scalar_beside(x, y) == constant), None)
