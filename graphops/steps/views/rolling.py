"""The binder of Roll, which cuts a tensor where it wraps around, and copies each block to its new place."""

from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import without_kernels
from graphops.steps.writer import Writer
from ops_registry import Operation, ops


@without_kernels(ops.Roll)
def roll(op: Operation, tape: Writer, input: Buffer, shift: Buffer, axis: Buffer, out: Buffer) -> None:
    if not out.count:
        return
    shifts = [0] * input.rank
    for position, places in zip(axis.integers, shift.integers, strict=True):
        shifts[position] = (shifts[position] + places) % input.shape[position]
    blocks = [(input.view(), out.view())]
    for position, places in enumerate(shifts):
        if places:
            moves = (slice(-places), slice(places, None)), (slice(-places, None), slice(places))
            blocks = [(a.along(position, old), b.along(position, new)) for a, b in blocks for old, new in moves]
    for source, target in blocks:
        tape.copy(source, target)
