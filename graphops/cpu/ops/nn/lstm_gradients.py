"""The gradient of the LSTM ops. Only the weights that a run multiplies by are packed."""

from typing import Any

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import LSTM_SPAN_ROWS, MOST_BLOCK_ROWS, Target
from graphops.passes.half_precision import widen_halves
from graphops.steps.binders.lstm import bad_length, by_port, gate_positions
from graphops.steps.buffers import Buffer, View
from ops_registry.core.sizes import maximum, minimum
from ops_registry.nn.lstm import OUTPUTS
from ops_registry.nn.lstm_gradients import BlockLSTMExactGrad

_MULTIPLIES_PER_NANOSECOND = 32
_CURSOR_WORDS = 5  # It starts with the bool that keeps the loop over spans going.
_OPTIONAL = "x_grad", "h_prev_grad", "w_grad", "b_grad"
_CARRIED = "cs_prev_grad", "wci_grad", "wcf_grad", "wco_grad"  # from step to step
_READ = "cs_prev", "wci", "wcf", "wco", *OUTPUTS[:-1]  # by each step


lowers(BlockLSTMExactGrad)(widen_halves)


@binds(BlockLSTMExactGrad)
def lstm_gradient(op: BlockLSTMExactGrad, target: Target) -> Bind:
    dtype = op.x.dtype
    pack, begin, step_back, project_back, transpose_inputs, add_weight_gradients = (
        load_kernel(target, f"nn.lstm_gradients.{name}", T=dtype)
        for name in (
            "pack_transposed",
            "begin",
            "step_back",
            "project_back",
            "transpose_inputs",
            "add_weight_gradients",
        )
    )
    next_span, next_step = (load_kernel(target, f"nn.lstm_gradients.{name}") for name in ("next_span", "next_step"))
    lanes, width = target.lanes(dtype), target.panel_width(dtype)

    def packed(tape: TapeWriter, w: View) -> Buffer:
        rows, columns = w.shape
        panels = tape.allocate(dtype, (-(-rows // width) if columns else 0, columns, width))
        tape.call(pack, panels.shape[0], columns * width, w=w, panels=panels, rows=rows, columns=columns)
        return panels

    def bind(tape: TapeWriter, *buffers: Any) -> None:
        ports = by_port(op, buffers)
        w, given = ports["w"], dict(zip(op.grads_of, ports["grads"], strict=True))
        (steps, batch, inputs), cells = ports["x"].shape, ports["h"].shape[-1]
        wanted = {name: ports[name] if ports[name].needed else None for name in _OPTIONAL}
        carried = {name: ports[name] for name in _CARRIED}
        cursor, in_span = (tape.allocate(np.dtype(np.int64), [words]) for words in (_CURSOR_WORDS, 1))
        common, length = {"cursor": cursor, "batch": batch, "cells": cells}, {"seq_len_max": ports["seq_len_max"]}
        tape.call(
            begin, 1, w.count, bad_length(steps), **length, **common, **wanted, **carried, steps=steps, inputs=inputs
        )
        if not (steps and batch and cells):
            return

        span = maximum(2, minimum(steps, LSTM_SPAN_ROWS // batch))
        rows, panel_cost = minimum(span, steps) * batch, 4 * cells * width / _MULTIPLIES_PER_NANOSECOND
        sums_stride, xh_stride = 4 * cells + lanes, rows + lanes  # The padding keeps rows out of one cache set.
        with_sums = common | {"sums": tape.allocate(dtype, (rows, sums_stride)), "sums_stride": sums_stride}
        xh = tape.allocate(dtype, (inputs + cells, xh_stride)) if wanted["w_grad"] else None
        with_xh = common | {"xh": xh, "xh_stride": xh_stride, "inputs": inputs}
        x_panels = packed(tape, w.view().along(0, slice(inputs))) if wanted["x_grad"] else None
        h_panels = packed(tape, w.view().along(0, slice(inputs, None))) if steps > 1 or wanted["h_prev_grad"] else None

        def project(panels: Buffer | None, out: Buffer | None, count: int) -> None:
            if panels and out:
                units = -(-count * batch // MOST_BLOCK_ROWS) * panels.shape[0]
                cost, sizes = minimum(count * batch, MOST_BLOCK_ROWS) * panel_cost, {"columns": out.shape[-1]}
                tape.call(project_back, units, cost, **with_sums, **sizes, panels=panels, out=out, most_steps=count)

        def write_step() -> None:
            tape.call(
                step_back,
                -(-cells // width),
                (batch + 2) * panel_cost,
                **with_sums,
                **carried,
                **{name: ports[name] for name in _READ},
                **{f"{name}_grad": given.get(name) for name in OUTPUTS},
                panels=h_panels,
                span=span,
                order=gate_positions(op.gate_order),
                use_peephole=op.use_peephole,
                clip=op.cell_clip,
            )
            tape.call(next_step, 1, cursor=cursor, in_span=in_span)

        def write_span() -> None:
            tape.call(next_span, 1, cursor=cursor, in_span=in_span, span=span)
            tape.loop(in_span, write_step)
            project(x_panels, wanted["x_grad"], span)
            if xh:
                factors = {name: ports[name] for name in ("x", "h_prev", "h")}
                tape.call(transpose_inputs, span, batch * w.shape[0] / 2, **with_xh, **factors)
            if xh or wanted["b_grad"]:
                cost = rows * (w.shape[0] if xh else 1) * width / _MULTIPLIES_PER_NANOSECOND
                grads = {name: wanted[name] for name in ("w_grad", "b_grad")}
                tape.call(add_weight_gradients, -(-4 * cells // width), cost, **with_sums | with_xh, **grads)

        tape.loop(cursor, write_span)
        project(h_panels, wanted["h_prev_grad"], 1)

    return bind
