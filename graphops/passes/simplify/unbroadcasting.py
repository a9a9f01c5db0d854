"""The gradient of a broadcast, whose axes are left to the run wherever a size is unknown."""

from graphops.internal_ops.computation import Replacement
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.equal_sizes import broadcast
from ops_registry import ops


def settle_summed_axes(op: ops.Reshape, context: Context) -> Replacement:
    """Find the axes of `Reshape(Sum(grad, BroadcastGradientArgs(...)), shape)`. Mostly there are none."""
    total, sizes = op.tensor.op, context.sizes
    if type(total) is not ops.Sum or type(total.axis.op) is not ops.BroadcastGradientArgs:
        return None
    operands = [named for each in total.axis.op.input_tensors if (named := sizes.named_by(each)) is not None]
    whole = sizes.of(grad := total.input)
    if len(operands) < 2 or whole is None or whole != broadcast(*operands):
        return None
    own = operands[total.axis.index]
    pairs = list(zip([1] * (len(whole) - len(own)) + own, whole, strict=True))
    if own != sizes.named_by(op.shape) or any(size not in (1, other) for size, other in pairs):
        return None
    if axes := [axis for axis, (size, other) in enumerate(pairs) if size != other]:
        return ops.Reshape(ops.Sum(grad, axes), op.shape)
    return grad if grad.shape == op.output.shape else ops.Reshape(grad, op.shape)
