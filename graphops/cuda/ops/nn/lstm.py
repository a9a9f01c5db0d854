"""The LSTM and its gradient. All the work that is not recurrent is one product for the whole sequence."""

from typing import Any

from graphops.cuda.compiler.bounds import MOST_THREADS
from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import FULL_FLOATS, binds, lowers, on
from graphops.cuda.ops.linalg.products import multiply
from graphops.cuda.ops.math.folding import Folder
from graphops.cuda.ops.nn.kernels.lstm import MOST_CELLS
from graphops.cuda.tape.writer import GpuWriter
from graphops.passes.half_precision import widen_halves
from graphops.steps.binders.lstm import bad_length, by_port, gate_positions
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from graphops.steps.views.movement import clear, contiguous, zeros
from ops_registry import Operation, ops
from ops_registry.core.sizes import minimum
from ops_registry.nn.lstm import OUTPUTS, SequenceLSTM

_GATES = ("i", "f", "o", "ci", "co")
_PEEPHOLES = ("wci", "wcf", "wco")

lowers(ops.BlockLSTM, ops.BlockLSTMV2, ops.BlockLSTMExactGrad)(widen_halves)


def _checked_ports(tape: GpuWriter, op: Operation, buffers: tuple[Any, ...]) -> dict[str, Any]:
    """Name the buffers, and add a step that checks the length, unless that is known to be right."""
    ports = by_port(op, buffers)
    length, steps = ports["seq_len_max"], ports["x"].shape[0]
    if not (length.has_value and 0 <= length.integers[0] <= steps):
        fault = bad_length(steps)
        tape.call(tape.driver.load("math.checks.bound"), 1, fault, x=length, most=steps)
    return ports


def _options(op: SequenceLSTM | ops.BlockLSTMExactGrad) -> dict[str, Any]:
    """Return what the kernels of both directions are specialised on."""
    order = tuple(gate_positions(op.gate_order))
    return {"dtype": op.x.dtype, "order": order, "use_peephole": op.use_peephole, "clips": op.cell_clip > 0}


def _block_size(driver: Driver, units: int) -> int:
    """Return whole warps, for a thread to each of `units` if a block can have so many."""
    warp = 2 * driver.side
    return minimum(-(-units // warp) * warp, min(2 * driver.threads, MOST_THREADS))


@binds(ops.BlockLSTM, ops.BlockLSTMV2, when=on(FULL_FLOATS, port=1))
def lstm(op: SequenceLSTM, driver: Driver) -> Bind:
    dtype = op.x.dtype
    whole, step = (driver.load("nn.lstm.forward", **_options(op), recurs=recurs) for recurs in (True, False))
    settings = {"forget_bias": op.forget_offset, "clip": op.cell_clip}

    def bind(tape: GpuWriter, *buffers: Buffer) -> None:
        ports = _checked_ports(tape, op, buffers)
        x, w, h = ports.pop("x"), ports.pop("w").view(), ports["h"]
        (steps, batch, inputs), cells = x.shape, h.shape[-1]
        if not h.count:
            return
        projected, recurrent = tape.allocate(dtype, (steps, batch, 4 * cells)), w.along(0, slice(inputs, None))
        multiply(tape, (x.view(), "tbi"), (w.along(0, slice(inputs)), "ig"), (projected.view(), "tbg"))
        keeps_gates = any(ports[name].needed for name in _GATES)
        arguments = ports | ({} if keeps_gates else dict.fromkeys(_GATES, h)) | settings
        arguments |= {"projected": projected, "batch": batch, "cells": cells, "keeps_gates": keeps_gates}
        if cells <= MOST_CELLS:
            threads = _block_size(driver, 4 * cells)
            tape.call_blocks(whole, batch, threads, recurrent=recurrent, first=0, stop=steps, **arguments)
            return
        product, threads = tape.allocate(dtype, (batch, 4 * cells)), _block_size(driver, cells)
        for first in range(steps):
            hidden = h.view().along(0, first - 1) if first else ports["h_prev"].view()
            multiply(tape, (hidden, "bc"), (recurrent, "cg"), (product.view(), "bg"))
            tape.call_blocks(step, batch, threads, recurrent=product, first=first, stop=first + 1, **arguments)

    return bind


@binds(ops.BlockLSTMExactGrad, when=on(FULL_FLOATS, port=1))
def lstm_gradient(op: ops.BlockLSTMExactGrad, driver: Driver) -> Bind:
    dtype = op.x.dtype
    options = _options(op) | {"grads_of": tuple(op.grads_of)}
    whole, step = (driver.load("nn.lstm.backward", **options, recurs=recurs) for recurs in (True, False))
    join, folder = driver.load("nn.lstm.join_inputs", dtype=dtype), Folder(driver, dtype)

    def recur(tape: GpuWriter, ports: dict[str, Any], sums: Buffer, peepholes: Buffer) -> None:
        (steps, batch, cells), given = ports["h"].shape, dict(zip(op.grads_of, ports["grads"], strict=True))
        transposed = ports["w"].view().along(0, slice(-cells, None)).transposed([1, 0])
        read = ("seq_len_max", "cs_prev", *_PEEPHOLES, *OUTPUTS[:-1], "cs_prev_grad", "h_prev_grad")
        arguments = {name: ports[name] for name in read} | {f"{name}_grad": given.get(name, sums) for name in OUTPUTS}
        arguments |= {"sums_grad": sums, "peephole_grads": peepholes, "batch": batch, "cells": cells}
        arguments |= {"clip": op.cell_clip}
        if cells <= MOST_CELLS:
            threads, weights = _block_size(driver, 4 * cells), contiguous(tape, transposed)
            tape.call_blocks(whole, batch, threads, transposed=weights, first=0, stop=steps, **arguments)
            return
        for first in reversed(range(steps)):
            threads = _block_size(driver, cells)
            tape.call_blocks(step, batch, threads, transposed=transposed, first=first, stop=first + 1, **arguments)
            multiply(tape, (sums.view().along(0, first), "bg"), (transposed, "gc"), (ports["h_prev_grad"].view(), "bc"))

    def bind(tape: GpuWriter, *buffers: Any) -> None:
        ports = _checked_ports(tape, op, buffers)
        (steps, batch, inputs), cells = ports["x"].shape, ports["h"].shape[-1]
        sums, peepholes = tape.allocate(dtype, (steps, batch, 4 * cells)), zeros(tape, dtype, (3, batch, cells))
        clear(tape, ports["cs_prev_grad"])
        clear(tape, ports["h_prev_grad"])
        if sums.count:
            recur(tape, ports, sums, peepholes)
        if (out := ports["x_grad"]).needed:
            multiply(tape, (sums.view(), "tbg"), (ports["w"].view().along(0, slice(inputs)), "ig"), (out.view(), "tbi"))
        if (out := ports["w_grad"]).needed:
            joined = tape.allocate(dtype, (steps, batch, inputs + cells))
            parts = {name: ports[name] for name in ("seq_len_max", "x", "h_prev", "h")}
            tape.call(
                join, joined.count, count=joined.count, out=joined, batch=batch, inputs=inputs, cells=cells, **parts
            )
            multiply(tape, (joined.view(), "tbi"), (sums.view(), "tbg"), (out.view(), "ig"))
        if (out := ports["b_grad"]).needed:
            folder.fold(tape, sums.view().transposed([2, 0, 1]), out.view())
        for number, name in enumerate(_PEEPHOLES):
            if (out := ports[f"{name}_grad"]).needed:
                folder.fold(tape, peepholes.view().along(0, number).transposed([1, 0]), out.view())

    return bind
