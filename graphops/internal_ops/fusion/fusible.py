"""The fusible ops: those that elementwise fusion can put in one kernel."""

from collections.abc import Sequence

from ops_registry import Operation, Tensor, ops
from ops_registry.core import dtypes
from ops_registry.math.division import Division
from ops_registry.math.elementwise import Elementwise
from ops_registry.math.logic import Equality
from ops_registry.math.reductions import Reduction
from ops_registry.nn.softmax import SoftmaxOp

FEW_TERMS = 4
"""Reductions of rows this short are not fused: combining the lanes of a vector would cost far more than it saves."""


def is_pointwise(op: Operation) -> bool:
    """Return whether a node is nothing but a formula on broadcast operands, with no data to check."""
    if isinstance(op, Division | ops.Pow) and dtypes.is_in(op.y.dtype, dtypes.INTEGERS):
        return False
    if isinstance(op, Equality) and not op.incompatible_shape_error:
        return 1 in (op.x.spec.size, op.y.spec.size)
    return isinstance(op, Elementwise) and op.built_in


def is_rowwise(op: Operation) -> bool:
    """Return whether a node combines floats along their last axis, and along no other."""
    if not (isinstance(op, SoftmaxOp | ops.Sum | ops.Mean | ops.Max | ops.Min) and op.built_in):
        return False
    data = op.input_tensors[0]
    if not data.shape or data.shape[-1] == 1 or not dtypes.is_in(data.dtype, dtypes.FLOATS):
        return False
    if isinstance(op, SoftmaxOp):
        return True
    if data.shape[-1] is not None and data.shape[-1] <= FEW_TERMS:
        return False
    return op.axis.spec.has_value and op.axis.spec.integers in ((-1,), (len(data.shape) - 1,))


def drops_axis(op: Operation) -> bool:
    return isinstance(op, Reduction) and not op.keep_dims


def data_of(op: Operation) -> Sequence[Tensor]:
    """Return the inputs that the kernel reads."""
    return op.input_tensors[:1] if isinstance(op, Reduction) else op.input_tensors
