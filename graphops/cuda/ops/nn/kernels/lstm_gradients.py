"""Backpropagation through the steps of an LSTM. The options are those of `lstm.forward`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from graphops.cuda.compiler.dialect import advanced, block, block_count, cuda, device, my_units, unrolled
from graphops.cuda.compiler.formulas import conversions, traced
from graphops.cuda.ops.nn.kernels.lstm_recurrence import Holding, recurrent_product
from graphops.cuda.ops.nn.kernels.lstm_tiles import GATES, Tiling, seat_in
from graphops.kernels.arguments import A, Pointer, T, Table
from graphops.kernels.lstm_cell import CellSettings, Vectors, backpropagate
from graphops.kernels.storage import computed_as

CARRIED = 5
"""What passes from a step to the one before: the gradients of h and cs, and the sums for those of the peepholes."""

_GRADS = ("h", "cs", "i", "f", "o", "ci", "co")


def _cell_gradient(dtype: str, use_peephole: bool, clips: bool) -> Callable[..., Any]:
    """Return the device function for `backpropagate`. It takes what `_reader` reads, and then what is carried."""

    def step(wci: Any, wcf: Any, wco: Any, clip: Any, old: Any, *others: Any) -> Vectors:
        settings, gates = CellSettings(use_peephole, clips, clip), others[:5]
        h_grad, cs_grad, *grads, dh, dcs = others[5:]
        dh, dcs = dh + h_grad, dcs + cs_grad
        return backpropagate(settings, (wci, wcf, wco), old, gates, dh, dcs, tuple(grads), operator.add)

    return traced(step, dtype, 19)


def _reader(dtype: str, grads_of: tuple[str, ...]) -> Callable[..., Any]:
    """Return a device function that reads a step's old state, its five gates, and the gradients of its outputs."""
    decode, zero = conversions(dtype)[0], getattr(np, computed_as(dtype))(0)
    has_h, has_cs, has_i, has_f, has_o, has_ci, has_co = (name in grads_of for name in _GRADS)

    def read(cs_prev: Any, cs: Any, gates: Any, grads: Any, at: int, size: int) -> Vectors:
        return (
            decode((advanced(cs, -size) if at >= size else cs_prev)[at]),
            decode(gates[0][at]),
            decode(gates[1][at]),
            decode(gates[2][at]),
            decode(gates[3][at]),
            decode(gates[4][at]),
            decode(grads[0][at]) if has_h else zero,
            decode(grads[1][at]) if has_cs else zero,
            decode(grads[2][at]) if has_i else zero,
            decode(grads[3][at]) if has_f else zero,
            decode(grads[4][at]) if has_o else zero,
            decode(grads[5][at]) if has_ci else zero,
            decode(grads[6][at]) if has_co else zero,
        )

    return device(read)


def backward(
    side: int,
    dtype: str,
    order: tuple[int, ...],
    use_peephole: bool,
    clips: bool,
    grads_of: tuple[str, ...],
    holding: Holding | None,
) -> Callable[..., None]:
    number, (decode, encode) = getattr(np, computed_as(dtype)), conversions(dtype)
    step_back, read = _cell_gradient(computed_as(dtype), use_peephole, clips), _reader(dtype, grads_of)
    bounds, held, hold, multiply = recurrent_product(side, dtype, holding)
    (of_i, of_f, of_ci, of_o), zero, persists = order, number(0), holding is not None

    @bounds
    def kernel(
        seq_len_max: Table,
        packed: Pointer[A],
        counters: Pointer[np.uint32],
        exchange: Pointer[A],
        cs_prev: Pointer[T],
        wci: Pointer[T],
        wcf: Pointer[T],
        wco: Pointer[T],
        i: Pointer[T],
        cs: Pointer[T],
        f: Pointer[T],
        o: Pointer[T],
        ci: Pointer[T],
        co: Pointer[T],
        i_grad: Pointer[T],
        cs_grad: Pointer[T],
        f_grad: Pointer[T],
        o_grad: Pointer[T],
        ci_grad: Pointer[T],
        co_grad: Pointer[T],
        h_grad: Pointer[T],
        cs_prev_grad: Pointer[T],
        h_prev_grad: Pointer[T],
        sums_grad: Pointer[A],
        peephole_grads: Pointer[A],
        steps: int,
        first: int,
        stop: int,
        batch: int,
        cells: int,
        rows: int,
        width: int,
        members: int,
        units: int,
        clip: A,
    ) -> None:
        """`peephole_grads` is `[3, batch, cells]`. Each step's values are prefetched one turn ahead.

        Between the launches for single steps, `exchange` holds the `CARRIED` values. A product writes the first.
        """
        weights, sums = cuda.local.array(held, number), cuda.local.array(GATES, number)
        carried, length = cuda.local.array(CARRIED, number), min(seq_len_max[0], steps)
        gates, grads = (i, f, o, ci, co), (h_grad, cs_grad, i_grad, f_grad, o_grad, ci_grad, co_grad)
        tiling, size, turn = Tiling(batch, cells, rows, width, members, units), batch * cells, 0
        places, end = hold(weights, packed, tiling), max(first, min(length, stop))
        for unit in range(block(), units, block_count()):
            seat = seat_in(unit, tiling)
            cell, place, columns = seat.cell, seat.row * cells + seat.cell, seat.row * GATES * cells + seat.cell
            peepholes = decode(wci[cell]), decode(wcf[cell]), decode(wco[cell])
            resumes = not persists and stop < length and seat.is_active
            for index in unrolled(range(CARRIED)):
                carried[index] = exchange[index * size + place] if resumes else zero
            at, last_turn = max(end - 1, 0) * size + place, turn + end - first
            out = advanced(sums_grad, (end - 1) * GATES * size + columns)
            ahead, new = read(cs_prev, cs, gates, grads, at, size), decode(cs[at])

            while turn != last_turn:
                if seat.is_active:
                    at -= size if turn + 1 != last_turn else 0
                    saved, ahead = ahead, read(cs_prev, cs, gates, grads, at, size)
                    di, df, dci, do, carried[1] = step_back(*peepholes, clip, *saved, carried[0], carried[1])
                    sums[of_i], sums[of_f], sums[of_ci], sums[of_o] = di, df, dci, do
                    for gate in unrolled(range(GATES)):
                        out[gate * cells] = sums[gate]
                    out = advanced(out, -GATES * size)
                    if use_peephole:
                        carried[2] += di * saved[0]
                        carried[3] += df * saved[0]
                        carried[4] += do * new
                        new = saved[0]
                four = multiply((sums[0], sums[1], sums[2], sums[3]), weights, places, seat, (counters, exchange), turn)
                carried[0], turn = four[0] + four[1] + (four[2] + four[3]), turn + 1

            if not seat.is_active:
                continue
            for step in range(end, stop):
                for gate in unrolled(range(GATES)):
                    sums_grad[step * GATES * size + columns + gate * cells] = zero
            h_prev_grad[place], cs_prev_grad[place] = encode(carried[0]), encode(carried[1])
            for index in unrolled(range(CARRIED)):
                if not persists:
                    exchange[index * size + place] = carried[index]
                if use_peephole and index >= 2:
                    peephole_grads[(index - 2) * size + place] = carried[index]

    return kernel


def join_inputs(side: int, dtype: str) -> Callable[..., None]:
    decode, zero = conversions(dtype)[0], getattr(np, computed_as(dtype))(0)

    def kernel(
        count: int,
        seq_len_max: Table,
        x: Pointer[T],
        h_prev: Pointer[T],
        h: Pointer[T],
        out: Pointer[A],
        batch: int,
        inputs: int,
        cells: int,
    ) -> None:
        """Write what each step has multiplied the weights by, and zeros for the steps that were not taken."""
        for position in my_units(count):
            row, column = position // (inputs + cells), position % (inputs + cells)
            if row // batch >= seq_len_max[0]:
                out[position] = zero
            elif column < inputs:
                out[position] = decode(x[row * inputs + column])
            else:
                at = row * cells + column - inputs
                out[position] = decode(h_prev[at] if row < batch else h[at - batch * cells])

    return kernel
