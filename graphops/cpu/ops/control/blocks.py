"""SequenceBlock, which gives a loop the block of time steps that its index lies in."""

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.sequence_blocks import SequenceBlock
from graphops.steps.binders.indexing import bad_row
from graphops.steps.buffers import Buffer

_BYTES_PER_NANOSECOND = 16


@binds(SequenceBlock)
def sequence_block(op: SequenceBlock, target: Target) -> Bind:
    kernel = load_kernel(target, "control.blocks.load_block", T=op.index.dtype)

    def bind(
        tape: TapeWriter, sequence: Buffer, index: Buffer, block: Buffer, offset: Buffer, moved: Buffer, end: Buffer
    ) -> None:
        length, span = op.blocking(sequence.shape)
        runs, step_bytes = sequence.shape[0] if op.axis else 1, sequence.view().strides[op.axis] * block.dtype.itemsize
        if span == length:
            block.share(sequence)
            runs = 0
        cost, fault = runs * step_bytes / _BYTES_PER_NANOSECOND, bad_row(length)
        places = {"sequence": sequence, "index": index, "block": block, "offset": offset, "moved": moved, "end": end}
        tape.call(kernel, 1, cost, fault, length=length, span=span, runs=runs, step_bytes=step_bytes, **places)

    return bind
