"""Algebraic identities, such as `x * 1`. NaN, infinity and the sign of zero all stay as they were."""

import numpy as np

from graphops.internal_ops.computation import Replacement
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.sizes import is_shape_of, is_within_shape_of
from ops_registry import Tensor, ops
from ops_registry.core import Operand, dtypes
from ops_registry.math.elementwise import Binary, Elementwise

FULL_FLOATS = dtypes.FLOATS - dtypes.HALVES
"""The dtypes in which one more or one less rounding does not matter."""


def scalar_beside(x: Tensor, constant: Tensor) -> object:
    """Return the only element of a known constant, unless broadcasting with it could change the shape of `x`."""
    spec = constant.spec
    return spec.array.item() if spec.has_value and spec.size == 1 and spec.rank <= len(x.shape or ()) else None


def respell_addition(op: ops.Add, context: Context) -> Replacement:
    return None if op.x.dtype == dtypes.string else ops.AddV2(op.x, op.y)


def drop_factor_of_one(op: Binary, context: Context) -> Replacement:
    if not dtypes.is_in(op.x.dtype, dtypes.REALS):
        return None
    if scalar_beside(op.x, op.y) == 1:
        return op.x
    return op.y if isinstance(op, ops.Mul) and scalar_beside(op.y, op.x) == 1 else None


def drop_tiny_shift(op: ops.Softmax, context: Context) -> Replacement:
    """Softmax ignores a shift, but for its rounding. Transformers adds 1e-9, which is less than that of a weight."""
    shifted = op.logits.op
    if type(shifted) is not ops.AddV2 or not dtypes.is_in(op.logits.dtype, FULL_FLOATS):
        return None
    shift = scalar_beside(shifted.x, shifted.y)
    is_tiny = isinstance(shift, float) and abs(shift) < np.finfo(op.logits.dtype).eps / 16
    return ops.Softmax(shifted.x) if is_tiny and not context.is_thresholded(op.softmax) else None


def drop_true_conjunct(op: ops.LogicalAnd, context: Context) -> Replacement:
    return next((x for x, y in ((op.x, op.y), (op.y, op.x)) if scalar_beside(x, y) is True), None)


def drop_idle_broadcast(op: Elementwise, context: Context) -> Replacement:
    """Drop a Fill or a BroadcastTo of an operand, if another operand gives the result that shape anyway."""
    if type(op).infer is not Elementwise.infer:  # It does not simply broadcast.
        return None
    for position, stretch in enumerate(operand.op for operand in op.input_tensors):
        if type(stretch) is ops.Fill and stretch.value.shape == ():
            source, sizes = stretch.value, stretch.dims
        elif type(stretch) is ops.BroadcastTo:
            source, sizes = stretch.input, stretch.shape
        else:
            continue
        before, after = op.input_tensors[:position], op.input_tensors[position + 1 :]
        if any(is_within_shape_of(sizes, other) or context.sizes.fits(sizes, other) for other in (*before, *after)):
            if type(stretch) is ops.BroadcastTo:
                context.keep_checking(stretch)
            return op.copy(op.graph, op.graph.unique_name(op.type), [*before, source, *after], ())
    return None


def drop_zero_subtrahend(op: ops.Sub, context: Context) -> Replacement:
    """`x - 0` is `x`. That does not hold for `x + 0` or `x - -0`, which turn -0 into 0."""
    return op.x if scalar_beside(op.x, op.y) == 0 and not any(op.y.spec.array.tobytes()) else None


def drop_double_negation(op: ops.Neg, context: Context) -> Replacement:
    return op.x.op.x if type(op.x.op) is ops.Neg else None


def move_negation_to_factor(op: ops.Mul, context: Context) -> Replacement:
    """`-x * c` is `x * -c`."""
    for x, factor in ((op.x, op.y), (op.y, op.x)):
        if type(x.op) is ops.Neg and context.is_invariant(factor) and dtypes.is_in(x.dtype, dtypes.REALS):
            return x.op.x * -factor
    return None


def expand_small_power(op: ops.Pow, context: Context) -> Replacement:
    """Replace Pow with cheaper ops. The cube and the reciprocal root round twice; the others are correctly rounded."""
    x = op.x
    if not dtypes.is_in(x.dtype, FULL_FLOATS):
        return None
    match scalar_beside(x, op.y):
        case 1:
            return x
        case 2:
            return ops.Square(x)
        case 3 if not context.is_thresholded(op.z):
            return ops.Square(x) * x
        case -1:
            return ops.Reciprocal(x)
        case 0.5:
            return ops.Sqrt(_as_power_sees(x))
        case -0.5 if not context.is_thresholded(op.z):
            return ops.Rsqrt(_as_power_sees(x))
    return None


def _as_power_sees(x: Tensor) -> Operand:
    """A fractional power ignores the sign of zero and of infinity, and a root does not."""
    return ops.SelectV2(ops.Equal(x, -np.inf), np.inf, x + 0)


def drop_true_mask(op: ops.SelectV2, context: Context) -> Replacement:
    """Drop a mask that is true all over the shape of the values, with which Keras combines its other masks."""
    condition, x, y = op.input_tensors
    if type(condition.op) is not ops.LogicalAnd:
        return None
    for filled, mask in (condition.op.input_tensors, reversed(condition.op.input_tensors)):
        if type(filled.op) is ops.Fill and scalar_beside(x, filled.op.value) is True and is_shape_of(filled.op.dims, x):
            return ops.SelectV2(mask, x, y)
    return None
