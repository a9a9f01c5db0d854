"""Binding a user's `@cuda.jit` kernel."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Any

from graphops.cuda.tape.writer import GpuWriter
from graphops.kernels.user import ArrayKernel, BrokenKernel
from graphops.steps.buffers import Buffer
from ops_registry import Operation
from ops_registry.core import Spec
from ops_registry.core.sizes import maximum


def bind_jitted(kernel: ArrayKernel, op: Operation, tape: GpuWriter, *ports: Buffer | tuple[Buffer, ...]) -> None:
    """Launch it with at least a thread for each element of the largest output."""
    driver, attrs, function = tape.driver, kernel.attrs_of(op), kernel.function
    buffers = list(_flattened(ports))
    forms = [(buffer.dtype, buffer.rank) for buffer in buffers]
    lengths = [len(port) if isinstance(port, tuple) else None for port in ports]
    counts = [buffer.count for buffer in buffers[len(op.input_tensors) :]] or [1]

    def launch(blocks: int, *arguments: int) -> None:
        given = iter(arguments)  # for each buffer, its address and then its sizes
        arrays = (driver.as_jitted_array(next(given), Spec(dtype, (*islice(given, rank),))) for dtype, rank in forms)
        grouped = [next(arrays) if count is None else tuple(next(arrays) for _ in range(count)) for count in lengths]
        try:
            driver.launch_jitted(function, blocks, [*grouped, *attrs])
        except Exception as error:  # Numba compiles at the first launch.
            raise op.origin.blame(BrokenKernel(f"its GPU kernel cannot run: {type(error).__name__}: {error}")) from None

    if blocks := -(-reduce(maximum, counts) // driver.threads):
        tape.add(op.type, launch, blocks, *(word for buffer in buffers for word in (buffer, *buffer.shape)))


def _flattened(ports: tuple[Any, ...]) -> Iterator[Buffer]:
    for port in ports:
        yield from port if isinstance(port, tuple) else [port]
