"""Random draws."""

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.state import Claim
from graphops.kernels.storage import computed_as
from graphops.steps.binders.random import claimed_blocks, empty_range
from graphops.steps.buffers import Buffer
from ops_registry.random.distributions import (
    AnyIntegers,
    Floats,
    NormalFloats,
    Permutation,
    TruncatedFloats,
    UniformFloats,
)
from ops_registry.random.philox import SCRAMBLING_KEY
from ops_registry.random.seeded import Scrambled

_WORD = np.dtype(np.uint32)

# For each draw: its kernel, and the nanoseconds that a block of the stream takes
_KERNELS: dict[type[Floats], tuple[str, int]] = {
    UniformFloats: ("random.floats.uniform", 2),
    NormalFloats: ("random.floats.normal", 4),
    TruncatedFloats: ("random.floats.truncated_normal", 15),
}


@binds(Claim)
def claim(op: Claim, target: Target) -> Bind:
    kernel = load_kernel(target, "random.philox.reserve")

    def bind(tape: TapeWriter, stream: Buffer, shape: Buffer, claimed: Buffer) -> None:
        tape.call(kernel, 1, stream=stream, claimed=claimed, blocks=claimed_blocks(op, shape))

    return bind


@binds(Scrambled)
def scrambled(op: Scrambled, target: Target) -> Bind:
    kernel = load_kernel(target, "random.philox.scramble", T=op.seed.dtype)

    def bind(tape: TapeWriter, seed: Buffer, stream: Buffer) -> None:
        tape.call(kernel, 1, seed=seed, stream=stream, key=SCRAMBLING_KEY)

    return bind


def _blocks(out: Buffer) -> int:
    """Return the number of blocks that hold a word for each element, or two if it has 64 bits."""
    return -(-out.count // (2 if out.dtype.itemsize == 8 else 4))


@binds(*_KERNELS)
def floats(op: Floats, target: Target) -> Bind:
    name, cost = _KERNELS[type(op)]
    kernel = load_kernel(target, name, T=op.dtype, A=computed_as(op.dtype.name))
    extra = {"like": None} if isinstance(op, TruncatedFloats) else {}

    def bind(tape: TapeWriter, stream: Buffer, shape: Buffer, out: Buffer) -> None:
        tape.call(kernel, _blocks(out), cost, stream=stream, out=out, count=out.count, digits=op.fraction_bits, **extra)

    return bind


@binds(AnyIntegers)
def integers(op: AnyIntegers, target: Target) -> Bind:
    kernel = load_kernel(target, "random.integers.integers", T=np.dtype(f"u{op.dtype.itemsize}"), X=op.dtype)

    def bind(tape: TapeWriter, stream: Buffer, shape: Buffer, *rest: Buffer) -> None:
        *bounds, out = rest
        low, high = bounds or (None, None)
        fault = empty_range(bounds)
        tape.call(kernel, _blocks(out), 5, fault, stream=stream, out=out, count=out.count, low=low, high=high)
        if out.count:
            tape.hold(*bounds)

    return bind


@binds(Permutation)
def permutation(op: Permutation, target: Target) -> Bind:
    kernel = load_kernel(target, "random.integers.permute", R=op.dtype, T=_WORD)

    def bind(tape: TapeWriter, stream: Buffer, shape: Buffer, out: Buffer) -> None:
        tape.call(kernel, 1, 5 * out.count, stream=stream, order=out, count=out.count, like=None)

    return bind
