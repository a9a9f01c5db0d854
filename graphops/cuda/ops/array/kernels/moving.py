"""Kernels that move elements of any kind, as unsigned words."""

from collections.abc import Callable

from graphops.cuda.compiler.dialect import my_units
from graphops.cuda.compiler.layouts import offsets, report
from graphops.cuda.ops.array.kernels.scattering import flat_position
from graphops.kernels.arguments import Pointer, T, Table, X


def copy(side: int, dtype: str) -> Callable[..., None]:
    def kernel(count: int, source: Pointer[T], target: Pointer[T], layout: Table) -> None:
        for position in my_units(count):
            here, there, _ = offsets(layout, position)
            target[there] = source[here]

    return kernel


def gather(side: int, dtype: str, index: str) -> Callable[..., None]:
    def kernel(
        count: int,
        params: Pointer[T],
        indices: Pointer[X],
        out: Pointer[T],
        layout: Table,
        limits: Table,
        depth: int,
        width: int,
        fault: Table,
    ) -> None:
        """`layout` leads to an element in the first slice of a table, and to its point. A slice is `width` long."""
        for position in my_units(count):
            first, point, _ = offsets(layout, position)
            row = flat_position(indices, point, limits, depth, fault)
            if row >= 0:
                out[position] = params[first + row * width]

    return kernel


def reverse_sequences(side: int, dtype: str, index: str) -> Callable[..., None]:
    def kernel(
        count: int,
        source: Pointer[T],
        lengths: Pointer[X],
        out: Pointer[T],
        layout: Table,
        steps: int,
        stride: int,
        fault: Table,
    ) -> None:
        """`layout` leads to an element's sequence, and to its step in that."""
        for position in my_units(count):
            sequence, step, _ = offsets(layout, position)
            length = lengths[sequence]
            if 0 <= length <= steps:
                out[position] = source[position + (length - 1 - 2 * step) * stride if step < length else position]
            else:
                report(fault, length)

    return kernel


def one_hot(side: int, dtype: str, index: str) -> Callable[..., None]:
    def kernel(
        count: int, indices: Pointer[X], on: Pointer[T], off: Pointer[T], out: Pointer[T], layout: Table
    ) -> None:
        """`layout` leads to an element's index, and to its class."""
        for position in my_units(count):
            at, label, _ = offsets(layout, position)
            out[position] = on[0] if indices[at] == label else off[0]

    return kernel
