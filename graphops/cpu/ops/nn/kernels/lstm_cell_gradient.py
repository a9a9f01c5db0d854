"""The derivative of an LSTM cell (`kernels/lstm_cell.py`), for a block of rows and a vector of cells at a time."""

from typing import NamedTuple

from graphops.cpu.dialect import Vector, fma, full, inline, is_null, lanes, load, panel_wide, store
from graphops.cpu.ops.linalg.kernels.tiles import Numbers
from graphops.kernels.lstm_cell import CellSettings, backpropagate


class Outputs(NamedTuple):
    """An array `[time, batch, cells]` for each of the LSTM's outputs but h."""

    i: Numbers
    cs: Numbers
    f: Numbers
    o: Numbers
    ci: Numbers
    co: Numbers


class Peepholes(NamedTuple):
    i: Numbers
    f: Numbers
    o: Numbers


class LayerArrays(NamedTuple):
    """What is the same for every step."""

    cells: int
    outputs: Outputs
    grads: Outputs  # Any may be null.
    use_peephole: bool
    peepholes: Peepholes
    peephole_grads: Peepholes
    clip: float
    gate_columns: tuple[int, int, int, int]  # where i, f, c and o start in a row of sums
    sums_stride: int


class StepRows(NamedTuple):
    """Some rows of one step."""

    rows: int
    at: int  # where they start in the layer's outputs
    cs_before: Numbers
    cs_grad: Numbers  # what the next step passed back, and then what this one does
    sums: Numbers  # receives the gradients of the gates' sums


@inline
def add_to(total: Numbers, x: Vector, count: int) -> None:
    store(total, load(total, count) + x, count)


@inline
def _plus(x: Vector, source: tuple[Numbers, int, int]) -> Vector:
    """Add `count` elements of an array, from its element `at`, unless the array is null."""
    array, at, count = source
    return x if is_null(array) else x + load(array + at, count)


@inline
def backpropagate_cells(layer: LayerArrays, block: StepRows, cell: int, h_grad: Numbers) -> None:
    """Take the vector of cells that starts at `cell`. Their `h_grad` lies in rows as wide as a panel."""
    outputs, grads, peepholes, count = layer.outputs, layer.grads, layer.peepholes, layer.cells - cell
    wci, wcf, wco = load(peepholes.i + cell, count), load(peepholes.f + cell, count), load(peepholes.o + cell, count)
    wci_grad = wcf_grad = wco_grad = full(wci, 0)
    settings = CellSettings(layer.use_peephole, layer.clip > 0, layer.clip)
    for row in range(block.rows):
        place = row * layer.cells + cell
        at, before = block.at + place, load(block.cs_before + place, count)
        i, f, o = load(outputs.i + at, count), load(outputs.f + at, count), load(outputs.o + at, count)
        ci, co = load(outputs.ci + at, count), load(outputs.co + at, count)

        dh = load(h_grad + row * lanes(panel_wide(h_grad)), count)
        dcs = _plus(load(block.cs_grad + place, count), (grads.cs, at, count))
        given = (
            (grads.i, at, count),
            (grads.f, at, count),
            (grads.o, at, count),
            (grads.ci, at, count),
            (grads.co, at, count),
        )
        di, df, dci, do, dcs = backpropagate(
            settings, (wci, wcf, wco), before, (i, f, o, ci, co), dh, dcs, given, _plus
        )
        if layer.use_peephole:
            wci_grad, wcf_grad = fma(di, before, wci_grad), fma(df, before, wcf_grad)
            wco_grad = fma(do, load(outputs.cs + at, count), wco_grad)

        sums = block.sums + row * layer.sums_stride + cell
        store(block.cs_grad + place, dcs, count)
        store(sums + layer.gate_columns[0], di, count)
        store(sums + layer.gate_columns[1], df, count)
        store(sums + layer.gate_columns[2], dci, count)
        store(sums + layer.gate_columns[3], do, count)
    if layer.use_peephole:
        add_to(layer.peephole_grads.i + cell, wci_grad, count)
        add_to(layer.peephole_grads.f + cell, wcf_grad, count)
        add_to(layer.peephole_grads.o + cell, wco_grad, count)
