"""The steps of an LSTM, and of its gradient. A block takes a row of the batch, so blocks never wait for each other.

A kernel that `recurs` multiplies by the recurrent weights itself, and takes the whole sequence in one launch.
Otherwise it takes one step, and is given that product. `order` holds
the positions of i, f, ci and o among the gates.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from graphops.cuda.compiler.dialect import (
    as_pointer,
    barrier,
    block,
    block_count,
    block_size,
    cuda,
    device,
    my_units,
    thread,
)
from graphops.cuda.compiler.formulas import traced
from graphops.kernels.arguments import Pointer, T, Table
from graphops.kernels.lstm_cell import CellSettings, Vectors, backpropagate, next_output, next_state

MOST_CELLS = 128
"""Of a kernel that recurs. Larger weights would outgrow the cache of a block's processor."""

_MOST_GATES = 4 * MOST_CELLS
_LOADS_AT_ONCE = 16


@cache
def _dot(dtype: str) -> Callable[..., Any]:
    zero = getattr(np, dtype)(0)

    def dot(shared: Any, first: int, weights: Pointer[T], start: int, stride: int, length: int) -> Any:
        """The inner loop has a fixed length, so it is unrolled and its loads overlap."""
        total, whole = zero, length - length % _LOADS_AT_ONCE
        for done in range(0, whole, _LOADS_AT_ONCE):
            for k in range(_LOADS_AT_ONCE):
                total += shared[first + done + k] * weights[start + (done + k) * stride]
        for k in range(whole, length):
            total += shared[first + k] * weights[start + k * stride]
        return total

    return device(dot)


def _cell(dtype: str, use_peephole: bool, clips: bool) -> Callable[..., Any]:
    """Return the device function for one step of a cell. It returns h, cs, i, f, o, ci and co."""

    def step(wci: Any, wcf: Any, wco: Any, clip: Any, old: Any, i: Any, f: Any, ci: Any, o: Any) -> Vectors:
        settings, peepholes = CellSettings(use_peephole, clips, clip), (wci, wcf, wco)
        cs, over_i, over_f, candidate, over_candidate = next_state(settings, peepholes, old, (i, f, ci))
        h, over_o, squashed, over_squashed = next_output(use_peephole, peepholes, cs, o)
        return h, cs, 1 / over_i, 1 / over_f, 1 / over_o, candidate / over_candidate, squashed / over_squashed

    return traced(step, dtype, 9)


def _cell_gradient(dtype: str, use_peephole: bool, clips: bool) -> Callable[..., Any]:
    """Return the device function for `backpropagate`. Its last arguments are the five gates, then their gradients."""

    def step(wci: Any, wcf: Any, wco: Any, clip: Any, old: Any, dh: Any, dcs: Any, *gates: Any) -> Vectors:
        settings = CellSettings(use_peephole, clips, clip)
        return backpropagate(settings, (wci, wcf, wco), old, gates[:5], dh, dcs, gates[5:], operator.add)

    return traced(step, dtype, 17)


def forward(
    side: int, dtype: str, order: tuple[int, ...], use_peephole: bool, clips: bool, recurs: bool
) -> Callable[..., None]:
    number, dot, advance = getattr(np, dtype), _dot(dtype), _cell(dtype, use_peephole, clips)
    zero = number(0)

    def kernel(
        seq_len_max: Table,
        projected: Pointer[T],
        recurrent: Pointer[T],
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
        keeps_gates: int,
        forget_bias: T,
        clip: T,
    ) -> None:
        """`projected` is the inputs' part of the gates. `recurrent` is the weights, or else their product."""
        hidden = as_pointer(cuda.shared.array(MOST_CELLS, number))
        products = as_pointer(cuda.shared.array(_MOST_GATES, number))
        sums, length = cuda.local.array(4, number), seq_len_max[0]
        for row in range(block(), batch, block_count()):
            if recurs:
                for cell in range(thread(), cells, block_size()):
                    hidden[cell] = h_prev[row * cells + cell]
            for step in range(first, stop):
                if recurs:
                    barrier()
                    for column in range(thread(), 4 * cells, block_size()):
                        products[column] = dot(hidden, 0, recurrent, column, 4 * cells, cells)
                    barrier()
                for cell in range(thread(), cells, block_size()):
                    at = (step * batch + row) * cells + cell
                    output = new = entry = forget = candidate = release = squashed = zero
                    if step < length:
                        for gate in range(4):
                            column = order[gate] * cells + cell
                            past = products[column] if recurs else recurrent[row * 4 * cells + column]
                            sums[gate] = projected[(step * batch + row) * 4 * cells + column] + past + b[column]
                        old = cs[at - batch * cells] if step else cs_prev[at]
                        sums[1] += forget_bias
                        output, new, entry, forget, release, candidate, squashed = advance(
                            wci[cell], wcf[cell], wco[cell], clip, old, sums[0], sums[1], sums[2], sums[3]
                        )
                    cs[at], h[at] = new, output
                    if recurs:
                        hidden[cell] = output
                    if keeps_gates:
                        i[at], f[at], o[at], ci[at], co[at] = entry, forget, release, candidate, squashed

    return kernel


def backward(
    side: int,
    dtype: str,
    order: tuple[int, ...],
    use_peephole: bool,
    clips: bool,
    grads_of: tuple[str, ...],
    recurs: bool,
) -> Callable[..., None]:
    number, dot, step_back = getattr(np, dtype), _dot(dtype), _cell_gradient(dtype, use_peephole, clips)
    zero = number(0)
    has_i, has_cs, has_f, has_o, has_ci, has_co, has_h = (n in grads_of for n in ("i", "cs", "f", "o", "ci", "co", "h"))

    def kernel(
        seq_len_max: Table,
        transposed: Pointer[T],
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
        sums_grad: Pointer[T],
        peephole_grads: Pointer[T],
        first: int,
        stop: int,
        batch: int,
        cells: int,
        clip: T,
    ) -> None:
        """The gradients of the previous states hold what the step after has passed back, and start as zeros.

        So do `peephole_grads`, `[3, batch, cells]`. `transposed` is the recurrent weights, `[4 * cells, cells]`.
        """
        gates = as_pointer(cuda.shared.array(_MOST_GATES, number))
        products = as_pointer(cuda.shared.array(_MOST_GATES, number))
        sums, length, size = cuda.local.array(4, number), seq_len_max[0], batch * cells
        for row in range(block(), batch, block_count()):
            for step in range(stop - 1, first - 1, -1):
                for cell in range(thread(), cells, block_size()):
                    state = row * cells + cell
                    at = step * size + state
                    sums[0] = sums[1] = sums[2] = sums[3] = zero
                    if step < length:
                        old, dh = cs[at - size] if step else cs_prev[state], h_prev_grad[state]
                        dh += h_grad[at] if has_h else zero
                        di, df, dci, do, cs_prev_grad[state] = step_back(
                            wci[cell],
                            wcf[cell],
                            wco[cell],
                            clip,
                            old,
                            dh,
                            cs_prev_grad[state] + (cs_grad[at] if has_cs else zero),
                            i[at],
                            f[at],
                            o[at],
                            ci[at],
                            co[at],
                            i_grad[at] if has_i else zero,
                            f_grad[at] if has_f else zero,
                            o_grad[at] if has_o else zero,
                            ci_grad[at] if has_ci else zero,
                            co_grad[at] if has_co else zero,
                        )
                        sums[0], sums[1], sums[2], sums[3] = di, df, dci, do
                        if use_peephole:
                            peephole_grads[state] += di * old
                            peephole_grads[size + state] += df * old
                            peephole_grads[2 * size + state] += do * cs[at]
                    for gate in range(4):
                        sums_grad[(step * batch + row) * 4 * cells + order[gate] * cells + cell] = sums[gate]
                        if recurs:
                            gates[order[gate] * cells + cell] = sums[gate]
                if recurs:
                    barrier()
                    for unit in range(thread(), 4 * cells, block_size()):
                        start = unit - unit % cells
                        products[unit] = dot(gates, start, transposed, start * cells + unit % cells, cells, cells)
                    barrier()
                    for cell in range(thread(), cells, block_size()):
                        halves = products[cell] + products[cells + cell], products[2 * cells + cell]
                        h_prev_grad[row * cells + cell] = halves[0] + halves[1] + products[3 * cells + cell]

    return kernel


def join_inputs(side: int, dtype: str) -> Callable[..., None]:
    zero = getattr(np, dtype)(0)

    def kernel(
        count: int,
        seq_len_max: Table,
        x: Pointer[T],
        h_prev: Pointer[T],
        h: Pointer[T],
        out: Pointer[T],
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
                out[position] = x[row * inputs + column]
            else:
                at = row * cells + column - inputs
                out[position] = h_prev[at] if row < batch else h[at - batch * cells]

    return kernel
