"""Launching a cast between two buffers, for binders that compute half types in float32."""

from graphops.cuda.tape.writer import GpuWriter
from graphops.steps.buffers import Buffer


def convert(tape: GpuWriter, source: Buffer, out: Buffer) -> None:
    kernel = tape.driver.load("math.casting.convert", dtype=source.dtype, index=out.dtype)
    tape.call(kernel, out.count, count=out.count, source=source, out=out)
