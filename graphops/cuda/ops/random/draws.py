"""Random draws. Their streams lie in the GPU's memory, so a launch has the same arguments whatever it draws."""

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import binds
from graphops.cuda.tape.writer import GpuWriter, word_dtype
from graphops.internal_ops.state import Claim
from graphops.steps.binders.random import claimed_blocks, empty_range
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from ops_registry.random.distributions import (
    AnyIntegers,
    BoundedIntegers,
    Floats,
    NormalFloats,
    TruncatedFloats,
    UniformFloats,
)
from ops_registry.random.philox import SCRAMBLING_KEY
from ops_registry.random.seeded import Scrambled

_DISTRIBUTIONS: dict[type[Floats], str] = {
    UniformFloats: "uniform",
    NormalFloats: "normal",
    TruncatedFloats: "truncated",
}


@binds(Claim, when=lambda op: True)
def claim(op: Claim, driver: Driver) -> Bind:
    kernel = driver.load("random.streams.reserve")

    def bind(tape: GpuWriter, stream: Buffer, shape: Buffer, claimed: Buffer) -> None:
        tape.call_blocks(kernel, 1, 1, stream=stream, claimed=claimed, blocks=claimed_blocks(op, shape))

    return bind


@binds(Scrambled, when=lambda op: True)
def scrambled(op: Scrambled, driver: Driver) -> Bind:
    kernel = driver.load("random.streams.scramble", dtype=op.seed.dtype)

    def bind(tape: GpuWriter, seed: Buffer, stream: Buffer) -> None:
        tape.call_blocks(kernel, 1, 1, seed=seed, stream=stream, key=SCRAMBLING_KEY)

    return bind


def _vectors(out: Buffer) -> int:
    """Return the number of threads that a draw needs, each of which writes 16 bytes."""
    return -(-out.nbytes // 16)


@binds(*_DISTRIBUTIONS, when=lambda op: True)
def floats(op: Floats, driver: Driver) -> Bind:
    options = {"dtype": op.dtype, "distribution": _DISTRIBUTIONS[type(op)], "digits": op.fraction_bits}
    kernel = driver.load("random.draws.floats", **options)

    def bind(tape: GpuWriter, stream: Buffer, shape: Buffer, out: Buffer) -> None:
        tape.call(kernel, _vectors(out), stream=stream, out=out, count=out.count)

    return bind


@binds(AnyIntegers, when=lambda op: True)
def integers(op: AnyIntegers, driver: Driver) -> Bind:
    is_bounded = isinstance(op, BoundedIntegers)
    kernel = driver.load("random.draws.integers", dtype=word_dtype(op.dtype.itemsize), is_bounded=is_bounded)

    def bind(tape: GpuWriter, stream: Buffer, shape: Buffer, *rest: Buffer) -> None:
        *bounds, out = rest
        if bounds and out.count:
            _check_range(tape, *bounds)
        low, high = bounds or (out, out)
        tape.call(kernel, _vectors(out), stream=stream, out=out, count=out.count, low=low, high=high)

    return bind


def _check_range(tape: GpuWriter, low: Buffer, high: Buffer) -> None:
    """The host waits for a kernel that checks its data, so bounds that are known to be in order get none."""
    if not (low.has_value and high.has_value and low.integers[0] < high.integers[0]):
        kernel = tape.driver.load("random.draws.refuse_empty_range", dtype=low.dtype)
        tape.call_blocks(kernel, 1, 1, empty_range([low, high]), low=low, high=high)
        tape.hold(*(bound for bound in (low, high) if not bound.has_value))
