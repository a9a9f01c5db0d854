"""The binder of Bitcast, which views the same bytes as another dtype."""

from dataclasses import replace

from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import without_kernels
from graphops.steps.writer import Writer
from ops_registry import Operation, ops


@without_kernels(ops.Bitcast)
def bitcast(op: Operation, tape: Writer, input: Buffer, out: Buffer) -> None:
    if out.dtype.itemsize <= input.dtype.itemsize:
        out.share(input)
    else:  # The input may lie where no wider element can.
        tape.copy(input.view(), replace(out, dtype=input.dtype, shape=input.shape).view())
