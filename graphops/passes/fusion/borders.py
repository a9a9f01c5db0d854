"""Padding fusion: moving a border of zeros into the pool that reads it, which spares a copy of the images."""

from collections.abc import Collection

from graphops.internal_ops.computation import Computation, Replacement
from graphops.internal_ops.nn import BorderedPool
from graphops.passes.simplify.convolutions import zero_border
from ops_registry import Operation, ops


def fuse_borders(computation: Computation, on_tape: Collection[Operation]) -> None:
    """Fuse each pool with the padding before it, if both are `on_tape`."""
    pools = {op for op in on_tape if type(op) in (ops.MaxPool, ops.AvgPool) and op.input_tensors[0].op in on_tape}
    if pools:
        computation.rewrite(lambda op: _bordered(op) if op in pools else None)


def _bordered(op: Operation) -> Replacement:
    """The kernels count the zeros under a window only if it reaches the images."""
    assert isinstance(op, ops.MaxPool | ops.AvgPool)
    if op.padding != "VALID" or not (pad := zero_border(op.input_tensors[0])):
        return None
    if (pad.paddings.spec.array.max(1) >= op.ksize).any():
        return None
    windows = {name: op.attrs[name] for name in ("ksize", "strides", "data_format")}
    widths, is_maximum = pad.paddings.spec.integers, isinstance(op, ops.MaxPool)
    pool = BorderedPool(pad.input, padding="EXPLICIT", explicit_paddings=widths, is_maximum=is_maximum, **windows)
    pool.origin = op.origin.absorbing(pad.origin)
    return pool
