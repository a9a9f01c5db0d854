"""The fused LSTM.

Cells are taken a vector at a time, as a *group*. A group's packed columns are its gates i, f, c and o,
so the micro-kernel leaves all four in cache for the cell's arithmetic.
"""

from graphops.cpu.convention import DONE, FAULT
from graphops.cpu.jit import Pointer, T, Table, fma, inline, is_null, lanes, load, panel_wide, store
from graphops.cpu.jit.machine import at_address
from graphops.cpu.kernels.exponentials import clamp, sigmoid, tanh
from graphops.cpu.kernels.tiles import Numbers, multiply_panel

_INPUT, _FORGET, _CANDIDATE, _OUTPUT = range(4)


def pack(
    start: int,
    stop: int,
    w: Pointer[T],
    b: Pointer[T],
    panels: Pointer[T],
    depth: int,
    cells: int,
    order: Table,
    forget_bias: float,
) -> int:
    """A unit is a group. `order` gives the place of each gate among the columns of `w`."""
    vector, width = lanes(w), lanes(panel_wide(w))
    for group in range(start, stop):
        count = cells - group * vector
        for gate in range(4):
            panel, column = divmod((4 * group + gate) * vector, width)
            target, source = panels + panel * (depth + 1) * width + column, order[gate] * cells + group * vector
            for k in range(depth):
                store(target + k * width, load(w + k * 4 * cells + source, count))
            store(target + depth * width, load(b + source, count) + (forget_bias if gate == _FORGET else 0.0))
    return DONE


@inline
def _multiply_group(
    rows: int, a: Numbers, depth: int, weights: Numbers, panel_size: int, bias: Numbers, gates: Numbers, following: Numbers
) -> None:
    """Add `a @ weights` to a group's gates, or to `bias` if that is not `gates`."""
    width, row_size = lanes(panel_wide(a)), 4 * lanes(a)
    for panel in range(row_size // width):
        out, last = gates + panel * width, (panel + 1) * width == row_size
        seed, seed_stride = (out, row_size) if is_null(bias) else (bias + panel * panel_size, 0)
        current = weights + panel * panel_size
        after = following if last else current + panel_size
        multiply_panel(rows, a, depth, current, depth, seed, seed_stride, out, row_size, width, after)


@inline
def _keep(output: Numbers, offset: int, value: Numbers, count: int) -> None:
    if not is_null(output):
        store(output + offset, value, count)


def run(
    start: int,
    stop: int,
    seq_len_max: Table,
    x: Pointer[T],
    cs_prev: Pointer[T],
    h_prev: Pointer[T],
    wci: Pointer[T],
    wcf: Pointer[T],
    wco: Pointer[T],
    panels: Pointer[T],
    i: Pointer[T],
    cs: Pointer[T],
    f: Pointer[T],
    o: Pointer[T],
    ci: Pointer[T],
    co: Pointer[T],
    h: Pointer[T],
    gates: Pointer[T],
    state: Pointer[T],
    steps: int,
    batch: int,
    inputs: int,
    cells: int,
    ahead: int,
    block_rows: int,
    use_peephole: bool,
    clip: float,
    culprit: Table,
) -> int:
    """A unit is `ahead` steps, whose inputs are projected together. Units must run in order.

    An output that is null is not stored. `gates` and `state`, the cell state, are scratch memory.
    """
    length = seq_len_max[0]
    if not 0 <= length <= steps:
        culprit[0] = length
        return FAULT
    vector, width = lanes(x), lanes(panel_wide(x))
    groups, panel_size = -(-cells // vector), (inputs + cells + 1) * width
    group_size, none = 4 * vector // width * panel_size, at_address(x, 0)
    if batch == 0 or cells == 0:
        return DONE

    for step in range(start * ahead, min(stop * ahead, length)):
        lead = step % ahead
        recurrent = h + (step - 1) * batch * cells if step else h_prev
        for first_row in range(0, batch, block_rows):
            rows = min(block_rows, batch - first_row)
            for turn in range(groups):
                # Turning back at each step starts on the weights that are still in cache.
                direction = -1 if step & 1 else 1
                group = groups - 1 - turn if step & 1 else turn
                weights, following = panels + group * group_size, panels + (group + direction) * group_size
                sums = gates + (group * block_rows * 4 * vector if ahead > 1 else 0)
                if lead == 0:
                    projected, source = rows * min(ahead, length - step), x + (step * batch + first_row) * inputs
                    bias = weights + (inputs + cells) * width
                    _multiply_group(projected, source, inputs, weights, panel_size, bias, sums, weights + inputs * width)
                if lead:
                    following += inputs * width
                sums += lead * batch * 4 * vector
                _multiply_group(rows, recurrent + first_row * cells, cells, weights + inputs * width, panel_size, none, sums, following)

                cell, count = group * vector, cells - group * vector
                for row in range(first_row, first_row + rows):
                    memory = state + (group * batch + row) * vector
                    old = load(memory) if step else load(cs_prev + row * cells + cell, count)
                    input_gate, forget_gate = load(sums + _INPUT * vector), load(sums + _FORGET * vector)
                    if use_peephole:
                        input_gate = fma(old, load(wci + cell, count), input_gate)
                        forget_gate = fma(old, load(wcf + cell, count), forget_gate)
                    input_gate, forget_gate = sigmoid(input_gate), sigmoid(forget_gate)
                    candidate = tanh(load(sums + _CANDIDATE * vector))
                    new = clamp(fma(candidate, input_gate, old * forget_gate), -clip, clip)
                    output_gate = load(sums + _OUTPUT * vector)
                    if use_peephole:
                        output_gate = fma(new, load(wco + cell, count), output_gate)
                    output_gate, squashed = sigmoid(output_gate), tanh(new)

                    offset = (step * batch + row) * cells + cell
                    store(memory, new)
                    store(h + offset, squashed * output_gate, count)
                    _keep(i, offset, input_gate, count)
                    _keep(cs, offset, new, count)
                    _keep(f, offset, forget_gate, count)
                    _keep(o, offset, output_gate, count)
                    _keep(ci, offset, candidate, count)
                    _keep(co, offset, squashed, count)
                    sums += 4 * vector

    first, end = max(start * ahead, length) * batch * cells, min(stop * ahead, steps) * batch * cells
    for output in (i, cs, f, o, ci, co, h):
        for offset in range(first, end, vector):
            _keep(output, offset, 0, end - offset)
    return DONE
