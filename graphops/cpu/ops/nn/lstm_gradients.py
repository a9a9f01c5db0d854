"""The gradient of the LSTM ops. Only the weights that a run multiplies by are packed."""

from typing import Any

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import TILE_ROWS, Target
from graphops.passes.half_precision import widen_halves
from graphops.steps.binders.lstm import bad_length, by_port, gate_positions
from graphops.steps.buffers import Buffer, View
from ops_registry.core.sizes import maximum, minimum
from ops_registry.nn.lstm import OUTPUTS
from ops_registry.nn.lstm_gradients import BlockLSTMExactGrad

_SPAN_ROWS = 64 * TILE_ROWS  # The gradients of x, w and b are computed for this many rows, over steps and batch.
_BLOCK_ROWS = 16 * TILE_ROWS  # These rows of a left factor stay in cache while the panels pass.
_MULTIPLIES_PER_NANOSECOND = 32
_OPTIONAL = ("x_grad", "h_prev_grad", "w_grad", "b_grad")


lowers(BlockLSTMExactGrad)(widen_halves)


@binds(BlockLSTMExactGrad)
def lstm_gradient(op: BlockLSTMExactGrad, target: Target) -> Bind:
    dtype = op.x.dtype
    pack = load_kernel(target, "nn.lstm_gradients.pack_transposed", T=dtype)
    kernel = load_kernel(target, "nn.lstm_gradients.run", T=dtype)
    lanes, width = target.lanes(dtype), target.panel_width(dtype)

    def packed(tape: TapeWriter, w: View) -> Buffer:
        rows, columns = w.shape
        panels = tape.allocate(dtype, (-(-rows // width) if columns else 0, columns, width))
        tape.call(pack, panels.shape[0], columns * width, w=w, panels=panels, rows=rows, columns=columns)
        return panels

    def bind(tape: TapeWriter, *buffers: Any) -> None:
        ports = by_port(op, buffers)
        w, _, given = ports.pop("w"), ports.pop("b"), dict(zip(op.grads_of, ports.pop("grads"), strict=True))
        (steps, batch, inputs), cells = ports["x"].shape, ports["h"].shape[-1]
        ports |= {f"{name}_grad": given.get(name) for name in OUTPUTS}
        ports |= {name: None for name in _OPTIONAL if not ports[name].needed}

        span = maximum(2, minimum(steps, _SPAN_ROWS // maximum(batch, 1)))
        rows = minimum(span, steps) * batch if cells else 0
        sums_stride, xh_stride = 4 * cells + lanes, rows + lanes  # The padding keeps rows out of one cache set.
        recurs = steps > 1 or ports["h_prev_grad"]
        tape.call(
            kernel,
            maximum(1, -(-steps // span)) if rows else 1,
            2 * (rows + 2 * span) * w.count / _MULTIPLIES_PER_NANOSECOND,
            bad_length(steps),
            **ports,
            x_panels=packed(tape, w.view().along(0, slice(inputs))) if ports["x_grad"] else None,
            h_panels=packed(tape, w.view().along(0, slice(inputs, None))) if recurs else None,
            sums=tape.allocate(dtype, (rows, sums_stride)),
            xh=tape.allocate(dtype, (inputs + cells, xh_stride)) if ports["w_grad"] and rows else None,
            panel=tape.allocate(dtype, (rows, width)),
            steps=steps,
            batch=batch,
            inputs=inputs,
            cells=cells,
            span=span,
            block_rows=_BLOCK_ROWS,
            sums_stride=sums_stride,
            xh_stride=xh_stride,
            order=gate_positions(op.gate_order),
            use_peephole=op.use_peephole,
            clip=op.cell_clip,
        )

    return bind
