"""The LSTM and its gradient. All the work that is not recurrent is one product for the whole sequence."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from graphops.cuda.compiler.grid_barrier import COUNTER_WORDS
from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import binds, on
from graphops.cuda.ops.linalg.products import multiply
from graphops.cuda.ops.math.casting import convert
from graphops.cuda.ops.math.folding import Folder
from graphops.cuda.ops.nn.kernels.lstm_gradients import CARRIED
from graphops.cuda.ops.nn.kernels.lstm_tiles import GATES
from graphops.cuda.ops.nn.lstm_planning import RecurrencePlan, plan_recurrence
from graphops.cuda.tape.writer import GpuWriter
from graphops.kernels.storage import computed_as
from graphops.steps.binders.lstm import bad_length, by_port, gate_positions
from graphops.steps.buffers import Buffer, View
from graphops.steps.dispatch import Bind
from graphops.steps.views.movement import clear
from ops_registry import ops
from ops_registry.core import dtypes
from ops_registry.core.dtypes import DType
from ops_registry.nn.lstm import OUTPUTS, SequenceLSTM

_GATES = ("i", "f", "o", "ci", "co")
_PEEPHOLES = ("wci", "wcf", "wco")
_WORD = np.dtype(np.uint32)


def _computed(dtype: DType) -> DType:
    return np.dtype(computed_as(dtypes.name_of(dtype)))


def _options(op: SequenceLSTM | ops.BlockLSTMExactGrad) -> dict[str, Any]:
    """Return what the kernels of both directions are specialised on."""
    order = tuple(gate_positions(op.gate_order))
    return {"dtype": op.x.dtype, "order": order, "use_peephole": op.use_peephole, "clips": op.cell_clip > 0}


def _length_fault(ports: dict[str, Any]) -> str:
    """Return the message for a bad `seq_len_max`, or "" if it is known to be valid: a check makes the host wait."""
    length, steps = ports["seq_len_max"], ports["x"].shape[0]
    return "" if length.has_value and 0 <= length.integers[0] <= steps else bad_length(steps)


def _check_length(tape: GpuWriter, ports: dict[str, Any]) -> None:
    if fault := _length_fault(ports):
        tape.call(tape.driver.load("math.checks.bound"), 1, fault, x=ports["seq_len_max"], most=ports["x"].shape[0])


def _prepare(tape: GpuWriter, ports: dict[str, Any], plan: RecurrencePlan) -> dict[str, Any]:
    """Check the length, pack the weights if the plan is persistent, and return the arguments for the recurrence."""
    (steps, _, inputs), w, tiling = ports["x"].shape, ports["w"], plan.tiling
    if not plan.holding:
        _check_length(tape, ports)
        return tiling._asdict() | {"packed": w, "counters": w}  # Single steps read neither.
    dtype, depth, counters = _computed(w.dtype), plan.holding.depth, plan.counters * COUNTER_WORDS
    packed = tape.allocate(dtype, (tiling.members, depth, tape.driver.threads, GATES))
    cleared = tape.allocate(_WORD, [counters + plan.exchanged * dtype.itemsize // _WORD.itemsize])
    tape.call(
        tape.driver.load("nn.lstm_packing.pack", dtype=w.dtype, depth=depth, parts=plan.holding.parts),
        packed.count // GATES,
        _length_fault(ports),
        recurrent=w.view().along(0, slice(inputs, None)),
        packed=packed,
        cells=tiling.cells,
        width=tiling.width,
        members=tiling.members,
        cleared=cleared,
        words=cleared.count,
        seq_len_max=ports["seq_len_max"],
        steps=steps,
        fault=cleared,  # A stand-in, for when the length is known to be valid and so is never reported.
    )
    exchange = cleared.view()._replace(start=counters)
    return tiling._asdict() | {"packed": packed, "counters": cleared, "exchange": exchange}


def _widened(tape: GpuWriter, buffer: Buffer) -> View:
    """Return the elements in float32, if they have a half type."""
    if buffer.dtype == (dtype := _computed(buffer.dtype)):
        return buffer.view()
    convert(tape, buffer, wide := tape.allocate(dtype, buffer.shape))
    return wide.view()


@contextmanager
def _narrowing(tape: GpuWriter, out: Buffer) -> Iterator[View]:
    """Yield the view to compute `out` in. For a half type that is a float32 buffer, which is rounded afterwards."""
    wide = out if out.dtype == (dtype := _computed(out.dtype)) else tape.allocate(dtype, out.shape)
    yield wide.view()
    if wide is not out:
        convert(tape, wide, out)


@binds(ops.BlockLSTM, ops.BlockLSTMV2, when=on(dtypes.FLOATS, port=1))
def lstm(op: SequenceLSTM, driver: Driver) -> Bind:
    dtype, load = _computed(op.x.dtype), partial(driver.load, "nn.lstm.forward", **_options(op))

    def bind(tape: GpuWriter, *buffers: Buffer) -> None:
        ports = by_port(op, buffers)
        (steps, batch, inputs), h = ports["x"].shape, ports["h"]
        if not h.count:
            _check_length(tape, ports)
            return
        cells = int(h.shape[-1])
        plan = plan_recurrence(driver, load, dtype.itemsize, 1, batch, cells)
        arguments = ports | _prepare(tape, ports, plan)
        x, w, projected = arguments.pop("x"), arguments.pop("w"), tape.allocate(dtype, (steps, batch, GATES * cells))
        weights = _widened(tape, w)
        multiply(tape, (_widened(tape, x), "tbi"), (weights.along(0, slice(inputs)), "ig"), (projected.view(), "tbg"))
        keeps_gates = any(ports[name].needed for name in _GATES)
        arguments |= {"keeps_gates": keeps_gates} | ({} if keeps_gates else dict.fromkeys(_GATES, h))
        arguments |= {"projected": projected, "forget_bias": op.forget_offset, "clip": op.cell_clip}
        launch = partial(tape.call_blocks, plan.kernel, plan.blocks, driver.threads, **arguments)
        if plan.holding:
            launch(first=0, stop=steps)
            return
        exchange = tape.allocate(dtype, ((2 + GATES) * batch, cells)).view()
        hidden, product = _widened(tape, ports["h_prev"]), exchange.buffer.view((batch, GATES * cells))
        product = product._replace(start=2 * batch * cells)
        for first in range(steps):
            multiply(tape, (hidden, "bc"), (weights.along(0, slice(inputs, None)), "cg"), (product, "bg"))
            launch(first=first, stop=first + 1, exchange=exchange)
            hidden = exchange.along(0, slice(batch))

    return bind


@binds(ops.BlockLSTMExactGrad, when=on(dtypes.FLOATS, port=1))
def lstm_gradient(op: ops.BlockLSTMExactGrad, driver: Driver) -> Bind:
    dtype = _computed(op.x.dtype)
    load = partial(driver.load, "nn.lstm_gradients.backward", **_options(op), grads_of=tuple(op.grads_of))
    join, folder = driver.load("nn.lstm_gradients.join_inputs", dtype=op.x.dtype), Folder(driver, dtype)

    def recur(tape: GpuWriter, ports: dict[str, Any], weights: View, sums: Buffer, peepholes: Buffer) -> None:
        (steps, batch, inputs), cells = ports["x"].shape, int(ports["h"].shape[-1])
        plan = plan_recurrence(driver, load, dtype.itemsize, GATES, batch, cells)
        given = dict(zip(op.grads_of, ports["grads"], strict=True))
        read = ("seq_len_max", "cs_prev", *_PEEPHOLES, *OUTPUTS[:-1], "cs_prev_grad", "h_prev_grad")
        arguments = {name: ports[name] for name in read} | {f"{name}_grad": given.get(name, sums) for name in OUTPUTS}
        arguments |= _prepare(tape, ports, plan)
        arguments |= {"sums_grad": sums, "peephole_grads": peepholes, "steps": steps, "clip": op.cell_clip}
        launch = partial(tape.call_blocks, plan.kernel, plan.blocks, driver.threads, **arguments)
        if plan.holding:
            launch(first=0, stop=steps)
            return
        carried = tape.allocate(dtype, (CARRIED, batch, cells)).view()
        launch = partial(launch, exchange=carried)
        for first in reversed(range(steps)):
            launch(first=first, stop=first + 1)
            factors = (sums.view().along(0, first), "bg"), (weights.along(0, slice(inputs, None)), "cg")
            multiply(tape, *factors, (carried.along(0, 0), "bc"))
        launch(first=0, stop=0)  # It only writes the results.

    def bind(tape: GpuWriter, *buffers: Any) -> None:
        ports = by_port(op, buffers)
        (steps, batch, inputs), cells = ports["x"].shape, ports["h"].shape[-1]
        sums, peepholes = tape.allocate(dtype, (steps, batch, GATES * cells)), tape.allocate(dtype, (3, batch, cells))
        weights = _widened(tape, ports["w"])
        if sums.count:
            recur(tape, ports, weights, sums, peepholes)
        else:
            _check_length(tape, ports)
            for buffer in (ports["cs_prev_grad"], ports["h_prev_grad"], peepholes):
                clear(tape, buffer)
        if ports["x_grad"].needed:
            with _narrowing(tape, ports["x_grad"]) as out:
                multiply(tape, (sums.view(), "tbg"), (weights.along(0, slice(inputs)), "ig"), (out, "tbi"))
        if ports["w_grad"].needed:
            joined = tape.allocate(dtype, (steps, batch, inputs + cells))
            parts = {name: ports[name] for name in ("seq_len_max", "x", "h_prev", "h")}
            tape.call(
                join, joined.count, count=joined.count, out=joined, batch=batch, inputs=inputs, cells=cells, **parts
            )
            with _narrowing(tape, ports["w_grad"]) as out:
                multiply(tape, (joined.view(), "tbi"), (sums.view(), "tbg"), (out, "ig"))
        if ports["b_grad"].needed:
            with _narrowing(tape, ports["b_grad"]) as out:
                folder.fold(tape, sums.view().transposed([2, 0, 1]), out)
        for number, grad in enumerate(ports[f"{name}_grad"] for name in _PEEPHOLES):
            if grad.needed and op.use_peephole:
                with _narrowing(tape, grad) as out:
                    folder.fold(tape, peepholes.view().along(0, number).transposed([1, 0]), out)
            elif grad.needed:
                clear(tape, grad)

    return bind
