"""SequenceBlock, which gives an unrolled loop the block of time steps that its index lies in."""

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import binds
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.sequence_blocks import SequenceBlock
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind


@binds(SequenceBlock, when=lambda op: True)
def sequence_block(op: SequenceBlock, driver: Driver) -> Bind:
    """The loop checks the index while it is bound, and supplies the offset itself.

    A loop of no steps binds its body only to learn shapes, and may then have any index.
    """

    def bind(tape: GpuWriter, sequence: Buffer, index: Buffer, block: Buffer, *rest: Buffer) -> None:
        blocking = op.blocking(sequence.shape)
        if index.has_value and 0 <= index.array < blocking.length:
            first, _ = blocking.locate(int(index.array))
            tape.assign(block, sequence.view().along(op.axis, slice(first, first + blocking.span)))

    return bind
