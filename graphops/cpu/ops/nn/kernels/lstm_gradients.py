"""Backpropagation through time for the fused LSTM.

Steps are taken from the last, a *span* at a time. A step multiplies the gradients of the next step's
gate sums by the recurrent weights, a panel of cells at a time, and turns each panel's result into
gradients of its own sums while that is in cache. The sums' gradients of a whole span then give the
gradients of x, w and b in large products, before the next span overwrites them.
"""

from typing import NamedTuple

from graphops.cpu.convention import CANCELLED, DONE, FAULT
from graphops.cpu.dialect import (
    Pointer,
    T,
    Table,
    full,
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

_STRIP = 8  # These rows are transposed together: few enough to stay in cache when their addresses collide.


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


def pack_transposed(start: int, stop: int, w: Pointer[T], panels: Pointer[T], rows: int, columns: int) -> int:
    """Cut the transpose of `w` into panels, padded with zeros. A unit is a panel."""
    width = lanes(panel_wide(w))
    for unit in range(start, stop):
        panel, count = panels + unit * columns * width, min(width, rows - unit * width)
        if count < width:
            _clear(panel, 0, columns * width)
        _transpose(Matrix(w + unit * width * columns, count, columns, columns), panel, width)
    return DONE


@inline
def _step_back(
    layer: LayerArrays, block: StepRows, h_grad: Numbers, later: Matrix, panels: Numbers, scratch: Numbers, rising: bool
) -> None:
    """Find a block's sums from its own `h_grad`, unless that is null, and from the sums of the step after it."""
    width, cells = lanes(panel_wide(panels)), layer.cells
    count, size = -(-cells // width), 4 * cells * width
    for turn in range(count):
        number = turn if rising else count - 1 - turn
        first, panel = number * width, panels + number * size
        seed, following = h_grad if is_null(h_grad) else h_grad + block.at + first, panel + (size if rising else -size)
        left, stride, depth = later.start, later.stride, later.columns
        multiply_panel(block.rows, left, stride, panel, depth, seed, cells, scratch, width, cells - first, following)
        for cell in range(first, min(first + width, cells), lanes(panels)):
            backpropagate_cells(layer, block, cell, scratch + (cell - first))


@outline
def _project_back(sums: Matrix, panels: Numbers, out: Numbers, columns: int, block_rows: int, cancel: Table) -> None:
    """`out = sums @ panels`"""
    width, depth, no_seed = lanes(panel_wide(out)), sums.columns, null(out)
    for row in range(0, sums.rows, block_rows):
        if is_set(cancel):
            return
        rows, left = min(block_rows, sums.rows - row), sums.start + row * sums.stride
        for column in range(0, columns, width):
            panel, target, count = panels + column * depth, out + row * columns + column, columns - column
            following = panel + width * depth
            multiply_panel(rows, left, sums.stride, panel, depth, no_seed, columns, target, columns, count, following)


@inline
def _add_weight_gradients(
    sums: Matrix, xh: Matrix, panel: Numbers, w_grad: Numbers, b_grad: Numbers, begins: bool, cancel: Table
) -> None:
    """Add `xh @ sums` to `w_grad`, or set it if this `begins` it, and the rows of `sums` to `b_grad`."""
    width, gates = lanes(panel_wide(panel)), sums.columns
    for column in range(0, gates, width):
        if is_set(cancel):
            return
        count, total = gates - column, full(panel_wide(panel), 0)
        for row in range(sums.rows):
            values = load(panel_wide(sums.start + row * sums.stride + column), count)
            total += values
            store(panel_wide(panel + row * width), values)
        if not is_null(b_grad):
            add_to(panel_wide(b_grad + column), total, count)
        if not is_null(w_grad):
            out = w_grad + column
            seed = null(out) if begins else out
            multiply_panel(xh.rows, xh.start, xh.stride, panel, sums.rows, seed, gates, out, gates, count, panel)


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
    i: Pointer[T],
    cs: Pointer[T],
    f: Pointer[T],
    o: Pointer[T],
    ci: Pointer[T],
    co: Pointer[T],
    h: Pointer[T],
    i_grad: Pointer[T],
    cs_grad: Pointer[T],
    f_grad: Pointer[T],
    o_grad: Pointer[T],
    ci_grad: Pointer[T],
    co_grad: Pointer[T],
    h_grad: Pointer[T],
    x_panels: Pointer[T],
    h_panels: Pointer[T],
    x_grad: Pointer[T],
    cs_prev_grad: Pointer[T],
    h_prev_grad: Pointer[T],
    w_grad: Pointer[T],
    wci_grad: Pointer[T],
    wcf_grad: Pointer[T],
    wco_grad: Pointer[T],
    b_grad: Pointer[T],
    sums: Pointer[T],
    xh: Pointer[T],
    panel: Pointer[T],
    steps: int,
    batch: int,
    inputs: int,
    cells: int,
    span: int,
    block_rows: int,
    sums_stride: int,
    xh_stride: int,
    order: Table,
    use_peephole: bool,
    clip: float,
    culprit: Table,
    cancel: Table,
) -> int:
    """A unit is `span` steps: at least two, since a step reads the sums of the next. Units must run in order.

    The gradient of an LSTM's output may be null. So may those of x, h_prev, w and b, which are then not
    computed. `sums`, `xh` and `panel` are scratch memory. `order` gives each gate's place in a row of `w`.
    """
    if not 0 <= seq_len_max[0] <= steps:
        culprit[0] = seq_len_max[0]
        return FAULT
    length = seq_len_max[0] if batch and cells else 0
    gates, state = 4 * cells, batch * cells
    if start == 0:
        _clear(x_grad, length * batch * inputs, steps * batch * inputs)
        _clear(cs_prev_grad, 0, state)
        _clear(b_grad, 0, gates)
        for peephole_grad in (wci_grad, wcf_grad, wco_grad):
            _clear(peephole_grad, 0, cells)
        if length == 0:
            _clear(h_prev_grad, 0, state)
            _clear(w_grad, 0, (inputs + cells) * gates)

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
    spans = -(-length // span)
    for unit in range(start, min(stop, spans)):
        first = (spans - 1 - unit) * span
        end = min(first + span, length)
        for step in range(end - 1, first - 1, -1):
            cs_before = cs + (step - 1) * state if step else cs_prev
            own, after = sums + step % span * batch * sums_stride, sums + (step + 1) % span * batch * sums_stride
            rising = step % 2 == 0  # A step starts with the weights that the last one left in cache.
            for row in range(0, batch, block_rows):
                if is_set(cancel):
                    return CANCELLED
                rows, place = min(block_rows, batch - row), row * cells
                block = StepRows(
                    rows, step * state + place, cs_before + place, cs_prev_grad + place, own + row * sums_stride
                )
                later = Matrix(after + row * sums_stride, rows, gates if step + 1 < length else 0, sums_stride)
                _step_back(layer, block, h_grad, later, h_panels, panel, rising)

        spanned = Matrix(sums, (end - first) * batch, gates, sums_stride)
        if not is_null(x_grad):
            _project_back(spanned, x_panels, x_grad + first * batch * inputs, inputs, block_rows, cancel)
        if first == 0 and not is_null(h_prev_grad):
            _project_back(Matrix(sums, batch, gates, sums_stride), h_panels, h_prev_grad, cells, block_rows, cancel)
        if not is_null(w_grad):
            hidden = xh + inputs * xh_stride
            _transpose(Matrix(x + first * batch * inputs, spanned.rows, inputs, inputs), xh, xh_stride)
            _transpose(Matrix(h + (first - 1) * state if first else h_prev, batch, cells, cells), hidden, xh_stride)
            _transpose(Matrix(h + first * state, spanned.rows - batch, cells, cells), hidden + batch, xh_stride)
        if not (is_null(w_grad) and is_null(b_grad)):
            transposed = Matrix(xh, inputs + cells, spanned.rows, xh_stride)
            _add_weight_gradients(spanned, transposed, panel, w_grad, b_grad, unit == 0, cancel)
    return DONE
