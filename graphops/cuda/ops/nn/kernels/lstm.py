"""The steps of an LSTM, with a thread for each cell of each row.

Given a `holding`, a kernel is *persistent*: it multiplies by the recurrent weights itself, and takes the whole sequence
in one launch. Otherwise it takes the steps from `first` to `stop`, which are at most one, and a product runs between
its launches. `order` holds the positions of i, f, ci and o among the gates.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphops.cuda.compiler.dialect import advanced, block, block_count, cuda, unrolled
from graphops.cuda.compiler.fast_division import FastDivisionTrace
from graphops.cuda.compiler.formulas import conversions, traced
from graphops.cuda.ops.nn.kernels.lstm_recurrence import Holding, recurrent_product
from graphops.cuda.ops.nn.kernels.lstm_tiles import GATES, Tiling, seat_in
from graphops.kernels.arguments import A, Pointer, T, Table
from graphops.kernels.lstm_cell import CellSettings, Vectors, next_output, next_state
from graphops.kernels.storage import computed_as


def _cell(dtype: str, use_peephole: bool, clips: bool) -> Callable[..., Any]:
    """Return the device function for one step of a cell. It returns h, cs, i, f, o, ci and co."""

    def step(wci: Any, wcf: Any, wco: Any, clip: Any, old: Any, i: Any, f: Any, ci: Any, o: Any) -> Vectors:
        settings, peepholes = CellSettings(use_peephole, clips, clip), (wci, wcf, wco)
        cs, over_i, over_f, candidate, over_candidate = next_state(settings, peepholes, old, (i, f, ci))
        h, over_o, squashed, over_squashed = next_output(use_peephole, peepholes, cs, o)
        return h, cs, 1 / over_i, 1 / over_f, 1 / over_o, candidate / over_candidate, squashed / over_squashed

    return traced(step, dtype, 9, FastDivisionTrace)


def forward(
    side: int, dtype: str, order: tuple[int, ...], use_peephole: bool, clips: bool, holding: Holding | None
) -> Callable[..., None]:
    number, (decode, encode) = getattr(np, computed_as(dtype)), conversions(dtype)
    advance, zero, persists = _cell(computed_as(dtype), use_peephole, clips), number(0), holding is not None
    bounds, held, hold, multiply = recurrent_product(side, dtype, holding)
    of_i, of_f, of_ci, of_o = order

    @bounds
    def kernel(
        seq_len_max: Table,
        projected: Pointer[A],
        packed: Pointer[A],
        counters: Pointer[np.uint32],
        exchange: Pointer[A],
        cs_prev: Pointer[T],
        h_prev: Pointer[T],
        wci: Pointer[T],
        wcf: Pointer[T],
        wco: Pointer[T],
        b: Pointer[T],
        i: Pointer[T],
        cs: Pointer[T],
        f: Pointer[T],
        o: Pointer[T],
        ci: Pointer[T],
        co: Pointer[T],
        h: Pointer[T],
        first: int,
        stop: int,
        batch: int,
        cells: int,
        rows: int,
        width: int,
        members: int,
        units: int,
        keeps_gates: int,
        forget_bias: A,
        clip: A,
    ) -> None:
        """`projected` is the inputs' part of the gates. It is prefetched one step ahead.

        Between the launches for single steps, `exchange` holds h and cs, and then the product, `[batch, 4 * cells]`.
        """
        weights, sums = cuda.local.array(held, number), cuda.local.array(GATES, number)
        bias, ahead = cuda.local.array(GATES, number), cuda.local.array(GATES, number)
        tiling, size, turn = Tiling(batch, cells, rows, width, members, units), batch * cells, 0
        places, end = hold(weights, packed, tiling), max(first, min(seq_len_max[0], stop))
        for unit in range(block(), units, block_count()):
            seat = seat_in(unit, tiling)
            cell, place, columns = seat.cell, seat.row * cells + seat.cell, seat.row * GATES * cells + seat.cell
            peepholes = decode(wci[cell]), decode(wcf[cell]), decode(wco[cell])
            hidden, state = decode(h_prev[place]), decode(cs_prev[place])
            if not persists and first and seat.is_active:
                state = exchange[size + place]
            at, last_turn = first * size + place, turn + end - first
            coming = advanced(projected, first * GATES * size + columns)
            for gate in unrolled(range(GATES)):
                bias[gate] = decode(b[gate * cells + cell]) + (forget_bias if gate == of_f else zero)
                ahead[gate] = coming[gate * cells]

            while turn != last_turn:
                products = multiply((hidden, zero, zero, zero), weights, places, seat, (counters, exchange), turn)
                turn += 1
                if seat.is_active:
                    coming = advanced(coming, GATES * size if turn != last_turn else 0)
                    for gate in unrolled(range(GATES)):
                        past = products[gate] if persists else exchange[2 * size + columns + gate * cells]
                        sums[gate], ahead[gate] = ahead[gate] + bias[gate] + past, coming[gate * cells]
                    results = advance(*peepholes, clip, state, sums[of_i], sums[of_f], sums[of_ci], sums[of_o])
                    hidden, state = results[:2]
                    h[at], cs[at] = encode(hidden), encode(state)
                    if keeps_gates:
                        i[at], f[at], o[at] = encode(results[2]), encode(results[3]), encode(results[4])
                        ci[at], co[at] = encode(results[5]), encode(results[6])
                    at += size

            if seat.is_active and not persists:
                exchange[place], exchange[size + place] = hidden, state
            while seat.is_active and at < stop * size:
                h[at] = cs[at] = encode(zero)
                if keeps_gates:
                    i[at] = f[at] = o[at] = ci[at] = co[at] = encode(zero)
                at += size

    return kernel
