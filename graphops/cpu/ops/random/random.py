"""Random draws."""

from math import prod

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.state import Claim
from graphops.steps.buffers import Buffer
from graphops.steps.memory import MAX_BYTES
from ops_registry.core.sizes import maximum, minimum
from ops_registry.random.distributions import Floats, NormalFloats, TruncatedFloats, UniformFloats
from ops_registry.random.philox import SCRAMBLING_KEY
from ops_registry.random.seeded import Scrambled

# For each draw: its kernel, and the nanoseconds that a number takes
_KERNELS: dict[type[Floats], tuple[str, int]] = {
    UniformFloats: ("random.random.uniform", 1),
    NormalFloats: ("random.random.normal", 30),
    TruncatedFloats: ("random.random.truncated_normal", 150),
}


@binds(Claim)
def claim(op: Claim, target: Target) -> Bind:
    kernel = load_kernel(target, "random.random.reserve")

    def bind(tape: TapeWriter, stream: Buffer, shape: Buffer, claimed: Buffer) -> None:
        words = prod(shape.integers) * op.words_per_element
        blocks = maximum(0, minimum(-(-words // 4), MAX_BYTES))  # The draw itself refuses a shape that gives others.
        tape.call(kernel, 1, stream=stream, claimed=claimed, blocks=blocks)

    return bind


@binds(Scrambled)
def scrambled(op: Scrambled, target: Target) -> Bind:
    kernel = load_kernel(target, "random.random.scramble", T=op.seed.dtype)

    def bind(tape: TapeWriter, seed: Buffer, stream: Buffer) -> None:
        tape.call(kernel, 1, seed=seed, stream=stream, key=SCRAMBLING_KEY)

    return bind


@binds(*_KERNELS)
def floats(op: Floats, target: Target) -> Bind:
    name, cost = _KERNELS[type(op)]
    kernel, bits = load_kernel(target, name, T=op.dtype), op.fraction_bits

    def bind(tape: TapeWriter, stream: Buffer, shape: Buffer, out: Buffer) -> None:
        tape.call(kernel, out.count, cost, stream=stream, out=out, bits=bits)

    return bind
