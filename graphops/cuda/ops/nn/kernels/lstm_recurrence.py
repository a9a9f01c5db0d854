"""The recurrent product of an LSTM, in either direction, by blocks that hold the weights for the whole sequence.

A *group* of blocks takes a *tile* of the batch's rows through every step, and each of its *members* takes `width` of
the cells. A thread has one of those cells, and a *rank*, which gives it two jobs. It computes its cell for that row of
the tile. And it multiplies that *slice* of every row's operand, `depth` elements, by the four columns of weights that
it holds. The slices' sums meet in shared memory.

Going forward the operand is h, and the four columns are a cell's gates. Going backward it has four *parts*, the
gradients of the gates, and the columns are four cells' weights for one part.

A step's time is mostly one thread's latency. So its loops are `while` loops on 32 bits, which are a third as long as
Numba's ranges, and loads are started together.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import int32

from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.compiler.dialect import (
    advanced,
    barrier,
    block,
    device,
    launch_bounds,
    load_vector,
    shared_memory,
    store_vector,
    thread,
    unrolled,
)
from graphops.cuda.compiler.grid_barrier import grid_barrier
from graphops.cuda.ops.nn.kernels.lstm_tiles import GATES, Seat, Tiling, divided
from graphops.kernels.storage import computed_as

_ROOMY_BYTES = 512  # A thread that holds no more weights than this has registers for twice the loads in flight.


class Holding(NamedTuple):
    """How a persistent kernel holds the weights. It `cooperates` if a group has more than one block.

    A thread holds `depth` rows of four weights: `in_registers` of them in registers, and the others in shared memory.
    That memory holds those weights first, then the operand, and then the slices' sums.
    """

    depth: int
    in_registers: int
    parts: int
    cooperates: bool
    shared_bytes: int

    @property
    def pitch(self) -> int:
        """The distance between the operand's slices, whose padding spreads them over the banks."""
        return self.depth + 4


class RecurrentProduct(NamedTuple):
    """A kernel's launch bounds, the number of `weights` in a thread's registers, and two device functions.

    Every thread of a block must call `hold` once, and then `multiply` at each step.
    """

    bounds: Callable[[Callable[..., None]], Callable[..., None]]
    weights: int
    hold: Callable[..., Any]
    multiply: Callable[..., Any]


class _Places(NamedTuple):
    """Where a thread reads and writes at each step. The offsets count from the start of the operand."""

    group: Any
    members: Any
    slices: Any
    width: Any
    row_pitch: Any
    size: Any  # of the operand, which the sums follow
    own: Any  # its element of the operand
    factors: Any  # its slice of the first row, or -1 if it has none
    partial: Any  # its first sum for that row
    totals: Any  # the first slice's sums for its own row and cell


@device
def _hold_nothing(weights: Any, packed: Any, tiling: Tiling) -> int:
    return 0


@device
def _multiply_nothing(values: Any, weights: Any, places: int, seat: Seat, memory: Any, turn: int) -> Any:
    return values


@cache
def recurrent_product(side: int, dtype: str, holding: Holding | None) -> RecurrentProduct:
    """Without a `holding`, the functions do nothing."""
    if holding is None:
        return RecurrentProduct(launch_bounds(side**2), 1, _hold_nothing, _multiply_nothing)
    number, threads = getattr(np, computed_as(dtype)), side**2
    depth, in_registers, parts, cooperates, shared_bytes = holding
    lanes, pitch, zero = VECTOR_BYTES // np.dtype(number).itemsize, holding.pitch, number(0)
    fours, is_forward = GATES * threads, parts == 1  # A row of sums, or a depth of weights, is four for each thread.
    start, is_roomy = (depth - in_registers) * fours, in_registers * GATES * np.dtype(number).itemsize <= _ROOMY_BYTES
    load_four, store_four = _FOURS[lanes]
    fetch, at_once = _fetcher(threads * lanes, 12 if is_roomy else 6), 8 if is_roomy and cooperates else 4

    @device
    def home(k: int) -> tuple[bool, int]:
        """Return whether a depth's weights are in registers, and where. The two kinds alternate, to hide the loads."""
        before, after = divided(k * in_registers, depth)[0], divided((k + 1) * in_registers, depth)[0]
        return (True, before * GATES) if after > before else (False, (k - before) * fours + thread() * GATES)

    @device
    def hold(weights: Any, packed: Any, tiling: Tiling) -> _Places:
        """Load this thread's weights, as `lstm_packing.pack` has laid them out."""
        shared, width = shared_memory(number), tiling.width
        (rank, lane), (group, member) = divided(thread(), width), divided(block(), tiling.members)
        slices, (in_slice, within) = divided(tiling.cells + depth - 1, depth)[0], divided(member * width + lane, depth)
        part, offset = (0, lane) if is_forward else divided(lane, width // GATES)
        row_pitch, source = slices * parts * pitch, advanced(packed, member * depth * fours + thread() * GATES)
        size = tiling.rows * row_pitch
        if not cooperates:
            for position in range(thread(), size, threads):
                shared[start + position] = zero
            barrier()
        for k in unrolled(range(depth)):
            (is_held, at), four = home(k), load_four(source, k * fours)
            if is_held:
                weights[at], weights[at + 1], weights[at + 2], weights[at + 3] = four
            else:
                store_four(shared, at, four)
        return _Places(
            int32(group),
            int32(tiling.members),
            int32(slices),
            int32(width),
            int32(row_pitch),
            int32(size),
            int32(rank * row_pitch + in_slice * parts * pitch + within),
            int32((rank * parts + part) * pitch if rank < slices else -1),
            int32(size + (rank * width + offset) * GATES + part),
            int32(size + rank * fours + lane * GATES),
        )

    @device
    def multiply_slice(weights: Any, factors: Any) -> Any:
        shared, sums = shared_memory(number), (zero, zero, zero, zero)
        for first in unrolled(range(0, depth, GATES)):
            four = load_four(factors, first)
            for index in unrolled(range(GATES)):
                (is_held, at), x = home(first + index), four[index]
                w = (
                    (weights[at], weights[at + 1], weights[at + 2], weights[at + 3])
                    if is_held
                    else load_four(shared, at)
                )
                sums = sums[0] + x * w[0], sums[1] + x * w[1], sums[2] + x * w[2], sums[3] + x * w[3]
        return sums

    @device
    def multiply_rows(weights: Any, operand: Any, places: _Places, rows: int) -> None:
        """Multiply this thread's slice of each row. In both directions, a cell's four sums are stored side by side."""
        factors, out, end = places.factors, places.partial, int32(places.partial + rows * fours)
        while True:
            sums = multiply_slice(weights, advanced(operand, factors))
            if is_forward:
                store_four(operand, out, sums)
            else:
                for column in unrolled(range(GATES)):
                    operand[out + column * places.width] = sums[column]
            factors, out = int32(factors + places.row_pitch), int32(out + fours)
            if out == end:
                return

    @device
    def add_slices(operand: Any, places: _Places) -> Any:
        """Add up the slices' sums. Past the last slice it reads zeros from the padding, which needs no branch."""
        sums, at, left = (zero, zero, zero, zero), places.totals, places.slices
        while True:
            for index in unrolled(range(at_once)):
                four = load_four(operand, int32(at + index * places.width * GATES) if index < left else int32(depth))
                sums = sums[0] + four[0], sums[1] + four[1], sums[2] + four[2], sums[3] + four[3]
            if left <= at_once:
                return sums
            at, left = int32(at + at_once * places.width * GATES), int32(left - at_once)

    @device
    def multiply(values: Any, weights: Any, places: _Places, seat: Seat, memory: Any, turn: int) -> Any:
        """Write the first `parts` of four `values` into the operand, and return an active thread's four sums.

        `memory` holds the counters and the exchange, which start as zeros, and `turn` counts the block's earlier calls.
        A group's turns alternate between two operands in the exchange. A block writes turn n + 2 only after the
        barrier of turn n + 1, by when every block has read turn n.
        """
        (counters, exchange), operand = memory, advanced(shared_memory(number), start)
        posted = advanced(exchange, int32((2 * places.group + (turn & 1)) * places.size)) if cooperates else operand
        if seat.is_active:
            for part in unrolled(range(parts)):
                posted[places.own + part * pitch] = values[part]
        if cooperates:
            grid_barrier(counters, places.group, (turn + 1) * places.members)
            fetch(operand, posted, int32(thread() * lanes), int32(seat.rows * places.row_pitch))
        barrier()
        if places.factors >= 0:
            multiply_rows(weights, operand, places, seat.rows)
        barrier()
        return add_slices(operand, places) if seat.is_active else values

    return RecurrentProduct(launch_bounds(threads, 1, shared_bytes, cooperates), in_registers * GATES, hold, multiply)


@device
def _load_two_vectors(pointer: Any, index: int) -> Any:
    return load_vector(pointer, index) + load_vector(pointer, index + 2)


@device
def _store_two_vectors(pointer: Any, index: int, four: Any) -> None:
    store_vector(pointer, index, four[:2])
    store_vector(pointer, index + 2, four[2:])


_FOURS = {4: (load_vector, store_vector), 2: (_load_two_vectors, _store_two_vectors)}  # by the lanes of a vector


def _fetcher(stride: int, loads: int) -> Callable[..., None]:
    """Return a device function that copies a vector at every `stride` elements, with so many `loads` in flight."""
    copy = _copier(stride, loads)

    def fetch(target: Any, source: Any, start: Any, stop: Any) -> None:
        while start < stop:
            copy(advanced(target, start), advanced(source, start), int32(stop - start))
            start = int32(start + loads * stride)

    return device(fetch)


@device
def _copy_nothing(target: Any, source: Any, count: Any) -> None:
    pass


@cache
def _copier(stride: int, loads: int) -> Callable[..., None]:
    """Return a device function that loads up to so many vectors, and only then stores them."""
    copy_rest = _copier(stride, loads - 1) if loads > 1 else _copy_nothing

    def copy(target: Any, source: Any, count: Any) -> None:
        vector = load_vector(source, 0)
        if count > stride:
            copy_rest(advanced(target, stride), advanced(source, stride), int32(count - stride))
        store_vector(target, 0, vector)

    return device(copy)
