"""Random draws."""

import numpy as np

from graphops.binding.buffers import Buffer
from graphops.cpu.binders.table import Bind, binds
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from graphops.rewrite.state import Draw
from ops_registry.random import (
    MANTISSA_BITS,
    SCRAMBLING_KEY,
    RandomFloats,
    RandomStandardNormal,
    RandomUniform,
    StatelessRandomUniform,
    TruncatedNormal,
)

_BLOCKS_RESERVED_PER_NUMBER = 256  # as in TensorFlow, so that later draws agree too

# For each op: its class, its kernel, and the nanoseconds that a number takes
_DISTRIBUTIONS: dict[str, tuple[type[RandomFloats], str, int]] = {
    RandomUniform.type: (RandomUniform, "random.uniform", 4),
    RandomStandardNormal.type: (RandomStandardNormal, "random.normal", 30),
    TruncatedNormal.type: (TruncatedNormal, "random.truncated_normal", 150),
}


@binds(Draw)
def draw(op: Draw, target: Target) -> Bind:
    reserve = load_kernel(target, "random.reserve")
    op_class, name, cost = _DISTRIBUTIONS[op.distribution]
    kernel, bits = load_kernel(target, name, T=op.dtype), op_class.fraction_bits(op.dtype)

    def bind(tape: TapeWriter, stream: Buffer, shape: Buffer, out: Buffer) -> None:
        claimed = tape.allocate(np.dtype(np.uint64), stream.shape)
        tape.call(reserve, 1, stream=stream, claimed=claimed, blocks=out.count * _BLOCKS_RESERVED_PER_NUMBER)
        if out.needed:
            tape.call(kernel, out.count, cost, stream=claimed, out=out, bits=bits)

    return bind


@binds(StatelessRandomUniform)
def stateless_uniform(op: StatelessRandomUniform, target: Target) -> Bind:
    _, name, cost = _DISTRIBUTIONS[RandomUniform.type]
    scramble, kernel = load_kernel(target, "random.scramble", T=op.seed.dtype), load_kernel(target, name, T=op.dtype)

    def bind(tape: TapeWriter, shape: Buffer, seed: Buffer, out: Buffer) -> None:
        stream = tape.allocate(np.dtype(np.uint64), (3,))
        tape.call(scramble, 1, seed=seed, stream=stream, key=SCRAMBLING_KEY)
        tape.call(kernel, out.count, cost, stream=stream, out=out, bits=MANTISSA_BITS[op.dtype.name])

    return bind
