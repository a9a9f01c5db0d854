"""Backpropagation through time for the fused LSTM.

Steps are taken from the last, a *span* at a time. A step multiplies the gradients of the next step's
gate sums by the recurrent weights, a panel of cells at a time, and turns each panel's result into
gradients of its own sums while that is in cache. The sums' gradients of a whole span then give the
gradients of x, w and b in large products, before the next span overwrites them.

The spans and their steps are loops on the tape, so that threads can share the panels of each.
"""

from typing import Annotated, NamedTuple

from graphops.cpu.convention import CANCELLED, DONE, FAULT
from graphops.cpu.dialect import (
    Pointer,
    Scratch,
    T,
    Table,
    full,
    independent,
    inline,
    is_null,
    is_set,
    lanes,
    load,
    null,
    outline,
    panel_wide,
    store,
)
from graphops.cpu.ops.linalg.kernels.tiles import Numbers, multiply_panel
from graphops.cpu.ops.nn.kernels.lstm_cell_gradient import (
    LayerArrays,
    Outputs,
    Peepholes,
    StepRows,
    add_to,
    backpropagate_cells,
)
from graphops.cpu.target import LSTM_SPAN_ROWS, MOST_BLOCK_ROWS

_STRIP = 8  # These rows are transposed together: few enough to stay in cache when their addresses collide.
_WIDEST_PANEL = 64

# A cursor. The span has the steps from FIRST to END.
GOES_ON, LENGTH, FIRST, END, STEP = range(5)


class Matrix(NamedTuple):
    start: Numbers
    rows: int
    columns: int
    stride: int


@inline
def _transpose_strip(source: Matrix, first: int, rows: int, target: Numbers, stride: int) -> None:
    for column in range(source.columns):
        for row in range(rows):
            target[column * stride + first + row] = source.start[(first + row) * source.stride + column]


@outline
def _transpose(source: Matrix, target: Numbers, stride: int) -> None:
    whole = source.rows - source.rows % _STRIP
    for first in range(0, whole, _STRIP):
        _transpose_strip(source, first, _STRIP, target, stride)
    _transpose_strip(source, whole, source.rows - whole, target, stride)


@outline
def _clear(optional: Numbers, first: int, end: int) -> None:
    for at in range(first, first if is_null(optional) else end, lanes(optional)):
        store(optional + at, 0, end - at)


@independent
def pack_transposed(start: int, stop: int, w: Pointer[T], panels: Pointer[T], rows: int, columns: int) -> int:
    """Cut the transpose of `w` into panels, padded with zeros. A unit is a panel."""
    width = lanes(panel_wide(w))
    for unit in range(start, stop):
        panel, count = panels + unit * columns * width, min(width, rows - unit * width)
        if count < width:
            _clear(panel, 0, columns * width)
        _transpose(Matrix(w + unit * width * columns, count, columns, columns), panel, width)
    return DONE


def begin(
    start: int,
    stop: int,
    seq_len_max: Table,
    cursor: Table,
    x_grad: Pointer[T],
    cs_prev_grad: Pointer[T],
    h_prev_grad: Pointer[T],
    w_grad: Pointer[T],
    wci_grad: Pointer[T],
    wcf_grad: Pointer[T],
    wco_grad: Pointer[T],
    b_grad: Pointer[T],
    steps: int,
    batch: int,
    inputs: int,
    cells: int,
    culprit: Table,
) -> int:
    """Check the length, put the cursor past the last step, and clear what the steps add to or leave out.

    The gradients of x, h_prev, w and b may be null.
    """
    if not 0 <= seq_len_max[0] <= steps:
        culprit[0] = seq_len_max[0]
        return FAULT
    length = seq_len_max[0] if batch and cells else 0
    cursor[GOES_ON], cursor[LENGTH], cursor[FIRST], cursor[END] = length > 0, length, length, length
    _clear(x_grad, length * batch * inputs, steps * batch * inputs)
    _clear(cs_prev_grad, 0, batch * cells)
    _clear(b_grad, 0, 4 * cells)
    for peephole_grad in (wci_grad, wcf_grad, wco_grad):
        _clear(peephole_grad, 0, cells)
    if length == 0:
        _clear(h_prev_grad, 0, batch * cells)
        _clear(w_grad, 0, (inputs + cells) * 4 * cells)
    return DONE


def next_span(start: int, stop: int, cursor: Table, in_span: Table, span: int) -> int:
    end = cursor[FIRST]
    cursor[FIRST], cursor[END], cursor[STEP] = (end - 1) // span * span, end, end - 1
    cursor[GOES_ON], in_span[0] = cursor[FIRST] > 0, True
    return DONE


def next_step(start: int, stop: int, cursor: Table, in_span: Table) -> int:
    cursor[STEP] -= 1
    in_span[0] = cursor[STEP] >= cursor[FIRST]
    return DONE


@independent
def step_back(
    start: int,
    stop: int,
    cursor: Table,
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
    panels: Pointer[T],
    cs_prev_grad: Pointer[T],
    wci_grad: Pointer[T],
    wcf_grad: Pointer[T],
    wco_grad: Pointer[T],
    sums: Pointer[T],
    batch: int,
    cells: int,
    span: int,
    sums_stride: int,
    order: Table,
    use_peephole: bool,
    clip: float,
    totals: Annotated[Pointer[T], Scratch(MOST_BLOCK_ROWS * _WIDEST_PANEL)],
    cancel: Table,
) -> int:
    """Find a step's sums from the gradients of its outputs, any of which may be null, and from the next step's sums.

    A unit is a panel of cells. `sums` has room for `span` steps, which are at least two. `order` gives each gate's
    place in a row of `w`.
    """
    layer = LayerArrays(
        cells,
        Outputs(i, cs, f, o, ci, co),
        Outputs(i_grad, cs_grad, f_grad, o_grad, ci_grad, co_grad),
        use_peephole,
        Peepholes(wci, wcf, wco),
        Peepholes(wci_grad, wcf_grad, wco_grad),
        clip,
        (order[0] * cells, order[1] * cells, order[2] * cells, order[3] * cells),
        sums_stride,
    )
    step, state, width = cursor[STEP], batch * cells, lanes(panel_wide(panels))
    cs_before, depth = cs + (step - 1) * state if step else cs_prev, 4 * cells if step + 1 < cursor[LENGTH] else 0
    own, after = sums + step % span * batch * sums_stride, sums + (step + 1) % span * batch * sums_stride
    rising, size = step % 2 == 0, 4 * cells * width  # A step starts with the weights that the last one left in cache.
    for row in range(0, batch, MOST_BLOCK_ROWS):
        if is_set(cancel):
            return CANCELLED
        rows, place, later = min(MOST_BLOCK_ROWS, batch - row), row * cells, after + row * sums_stride
        block = StepRows(rows, step * state + place, cs_before + place, cs_prev_grad + place, own + row * sums_stride)
        for turn in range(stop - start):
            unit = start + turn if rising else stop - 1 - turn
            first, panel = unit * width, panels + unit * size
            seed = h_grad if is_null(h_grad) else h_grad + block.at + first
            following = panel + (size if rising else -size)
            multiply_panel(rows, later, sums_stride, panel, depth, seed, cells, totals, width, cells - first, following)
            for cell in range(first, min(first + width, cells), lanes(panels)):
                backpropagate_cells(layer, block, cell, totals + (cell - first))
    return DONE


@independent
def project_back(
    start: int,
    stop: int,
    cursor: Table,
    sums: Pointer[T],
    panels: Pointer[T],
    out: Pointer[T],
    most_steps: int,
    batch: int,
    cells: int,
    columns: int,
    sums_stride: int,
) -> int:
    """`out[step] = sums[step] @ panels`, for the first steps of the span. A unit is a block of rows times a panel."""
    width, depth, height = lanes(panel_wide(out)), 4 * cells, min(most_steps, cursor[END] - cursor[FIRST]) * batch
    for unit in range(start, stop):
        block, number = divmod(unit, -(-columns // width))
        row, column = block * MOST_BLOCK_ROWS, number * width
        if row < height:
            rows, left, panel = min(MOST_BLOCK_ROWS, height - row), sums + row * sums_stride, panels + column * depth
            target, following = out + ((cursor[FIRST] * batch + row) * columns + column), panel + width * depth
            multiply_panel(
                rows, left, sums_stride, panel, depth, null(out), 0, target, columns, columns - column, following
            )
    return DONE


@independent
def transpose_inputs(
    start: int,
    stop: int,
    cursor: Table,
    x: Pointer[T],
    h_prev: Pointer[T],
    h: Pointer[T],
    xh: Pointer[T],
    batch: int,
    inputs: int,
    cells: int,
    xh_stride: int,
) -> int:
    """Make what the span's steps multiplied by `w` the columns of `xh`. A unit is a step."""
    first, state = cursor[FIRST] + start, batch * cells
    rows, target = (min(cursor[FIRST] + stop, cursor[END]) - first) * batch, xh + start * batch
    if rows > 0:
        hidden = target + inputs * xh_stride
        _transpose(Matrix(x + first * batch * inputs, rows, inputs, inputs), target, xh_stride)
        _transpose(Matrix(h + (first - 1) * state if first else h_prev, batch, cells, cells), hidden, xh_stride)
        _transpose(Matrix(h + first * state, rows - batch, cells, cells), hidden + batch, xh_stride)
    return DONE


@independent
def add_weight_gradients(
    start: int,
    stop: int,
    cursor: Table,
    sums: Pointer[T],
    xh: Pointer[T],
    w_grad: Pointer[T],
    b_grad: Pointer[T],
    batch: int,
    inputs: int,
    cells: int,
    sums_stride: int,
    xh_stride: int,
    panel: Annotated[Pointer[T], Scratch(LSTM_SPAN_ROWS * _WIDEST_PANEL)],
    cancel: Table,
) -> int:
    """Add `xh @ sums` to `w_grad`, which the last span sets, and the rows of `sums` to `b_grad`. Either may be null.

    A unit is a panel's width of their columns.
    """
    width, gates, height = lanes(panel_wide(panel)), 4 * cells, (cursor[END] - cursor[FIRST]) * batch
    for first in range(0, height, LSTM_SPAN_ROWS):
        depth, begins = min(LSTM_SPAN_ROWS, height - first), first == 0 and cursor[END] == cursor[LENGTH]
        for column in range(start * width, stop * width, width):
            if is_set(cancel):
                return CANCELLED
            count, total = gates - column, full(panel_wide(panel), 0)
            for row in range(depth):
                values = load(panel_wide(sums + (first + row) * sums_stride + column), count)
                total += values
                store(panel_wide(panel + row * width), values)
            if not is_null(b_grad):
                add_to(panel_wide(b_grad + column), total, count)
            if not is_null(w_grad):
                out = w_grad + column
                seed = null(out) if begins else out
                multiply_panel(
                    inputs + cells, xh + first, xh_stride, panel, depth, seed, gates, out, gates, count, panel
                )
    return DONE
