"""Finding the values whose last bit can change a result by a whole step, as in `floor(x)` or `x > y`."""

from collections.abc import Sequence

from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.passes.expand import values_read
from ops_registry import Operation, Tensor, ops
from ops_registry.core import dtypes
from ops_registry.linalg.matmul import MatrixProduct
from ops_registry.math.rounding import Rounding
from ops_registry.nn.convolution import Convolutional
from ops_registry.nn.softmax import SoftmaxOp

_SUMS = MatrixProduct | Convolutional | SoftmaxOp | ops.Einsum | ops.Sum | ops.Mean | ops.AvgPool
_STEP_FUNCTIONS = Rounding | ops.Sign | ops.FloorDiv | ops.TruncateDiv | ops.FloorMod | ops.TruncateMod


def thresholded_tensors(operations: Sequence[Operation]) -> set[Tensor]:
    """Return the tensors that reach a step function without passing a sum, whose rounding is free in any case."""
    found: set[Tensor] = set()
    continuous = {op.condition.op for op in operations if type(op) is ops.SelectV2 and _is_leaky_relu(op)}
    for op in reversed(operations):
        is_reached = not (found.isdisjoint(op.output_tensors) or isinstance(op, _SUMS))
        if is_reached or (_is_step_function(op) and op not in continuous):
            found.update(tensor for tensor in values_read(op) if dtypes.is_in(tensor.dtype, dtypes.FLOATS))
    return found


def _is_step_function(op: Operation) -> bool:
    """That is any op that gives integers or bools, such as Cast, Less or ArgMax. A loop or a branch may hold one."""
    is_discrete = any(tensor.dtype.kind in "biu" for tensor in op.output_tensors)
    return is_discrete or isinstance(op, _STEP_FUNCTIONS | LoweredControlFlow)


def _is_leaky_relu(op: ops.SelectV2) -> bool:
    """`SelectV2(x > 0, x, x * slope)` holds a comparison, but its two sides meet at zero."""
    test, x, scaling = op.condition.op, op.t, op.e.op
    if type(test) is not ops.Greater or test.x is not x or not test.y.spec.has_value or test.y.spec.array.any():
        return False
    return type(scaling) is ops.Mul and any(factor is x for factor in scaling.input_tensors)
