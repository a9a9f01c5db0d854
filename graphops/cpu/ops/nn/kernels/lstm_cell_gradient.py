"""The derivative of an LSTM cell's arithmetic, for a block of rows and a vector of cells at a time."""

from typing import NamedTuple

from graphops.cpu.dialect import Vector, fma, full, inline, is_null, lanes, load, panel_wide, store, where
from graphops.cpu.ops.linalg.kernels.tiles import Numbers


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
def _plus(x: Vector, optional: Numbers, at: int, count: int) -> Vector:
    return x if is_null(optional) else x + load(optional + at, count)


@inline
def backpropagate_cells(layer: LayerArrays, block: StepRows, cell: int, h_grad: Numbers) -> None:
    """Take the vector of cells that starts at `cell`. Their `h_grad` lies in rows as wide as a panel."""
    outputs, grads, peepholes, count = layer.outputs, layer.grads, layer.peepholes, layer.cells - cell
    wci, wcf, wco = load(peepholes.i + cell, count), load(peepholes.f + cell, count), load(peepholes.o + cell, count)
    wci_grad = wcf_grad = wco_grad = full(wci, 0)
    for row in range(block.rows):
        place = row * layer.cells + cell
        at, before = block.at + place, load(block.cs_before + place, count)
        i, f, o = load(outputs.i + at, count), load(outputs.f + at, count), load(outputs.o + at, count)
        ci, co = load(outputs.ci + at, count), load(outputs.co + at, count)

        dh = load(h_grad + row * lanes(panel_wide(h_grad)), count)
        do = _plus(dh * co, grads.o, at, count) * o * (1 - o)
        dcs = _plus(load(block.cs_grad + place, count), grads.cs, at, count)
        dcs = fma(_plus(dh * o, grads.co, at, count), fma(-co, co, 1), dcs)
        if layer.use_peephole:
            dcs = fma(do, wco, dcs)
        if layer.clip > 0:
            dcs = where(abs(fma(ci, i, before * f)) > layer.clip, 0, dcs)
        di = _plus(dcs * ci, grads.i, at, count) * i * (1 - i)
        df = _plus(dcs * before, grads.f, at, count) * f * (1 - f)
        dci = _plus(dcs * i, grads.ci, at, count) * fma(-ci, ci, 1)
        dcs *= f
        if layer.use_peephole:
            dcs = fma(di, wci, fma(df, wcf, dcs))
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
