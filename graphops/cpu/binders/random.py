"""Random draws."""

import numpy as np

from graphops.cpu.binders.table import Bind, binds
from graphops.cpu.buffers import Buffer
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from graphops.rewrite.state import Draw
from ops_registry.random import MANTISSA_BITS

_BLOCKS_RESERVED_PER_NUMBER = 256  # as in TensorFlow, so that later draws agree too


@binds(Draw)
def draw(op: Draw, target: Target) -> Bind:
    reserve = load_kernel(target, "random.reserve")
    uniform = load_kernel(target, "random.uniform", T=op.dtype)
    bits = MANTISSA_BITS[op.dtype.name]

    def bind(tape: TapeWriter, stream: Buffer, shape: Buffer, out: Buffer) -> None:
        claimed = tape.allocate(np.dtype(np.uint64), stream.shape)
        tape.call(reserve, 1, stream=stream, claimed=claimed, blocks=out.count * _BLOCKS_RESERVED_PER_NUMBER)
        tape.call(uniform, out.count, 4, stream=claimed, out=out, bits=bits)

    return bind
