"""The LSTM ops. Packing the weights is an op of its own, so constant weights are packed once."""

from typing import Any

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.lstm import PackedLSTM, PackGates
from graphops.passes.half_precision import in_single_precision
from graphops.steps.binders.lstm import bad_length, by_port, gate_positions
from graphops.steps.buffers import Buffer
from ops_registry import Operation, Tensor
from ops_registry.core.sizes import less, maximum, minimum, select
from ops_registry.nn.lstm import SequenceLSTM

_ROWS_AHEAD = 96  # The inputs of this many rows, over steps and batch, are projected together.
_SMALL_BYTES = 128 << 10  # Recurrent weights this small are read fast enough.
_CACHED_BYTES = 1 << 20  # These stay in the second-level cache,
_CACHE_SPEEDUP = 8  # which is so many times as fast as the next.
_PHASES = 4
_CURSOR_WORDS = 5  # It starts with the bool that keeps the loop going.
_MULTIPLIES_PER_NANOSECOND = 32


@lowers(SequenceLSTM)
def pack_weights(op: SequenceLSTM, target: Target) -> Replacement:
    def build(*inputs: Tensor) -> Operation:
        ports: dict[str, Any] = dict(zip(op.input_names(), inputs, strict=True))
        w, b = ports["w"], ports["b"]
        lanes, width = target.lanes(w.dtype), target.panel_width(w.dtype)
        panels = PackGates(w, b, gate_order=op.gate_order, forget_bias=op.forget_offset, lanes=lanes, width=width)
        return PackedLSTM(**ports, panels=panels, cell_clip=op.cell_clip, use_peephole=op.use_peephole)

    return in_single_precision(op, build)


@binds(PackGates)
def pack(op: PackGates, target: Target) -> Bind:
    kernel = load_kernel(target, "nn.lstm.pack", T=op.w.dtype)

    def bind(tape: TapeWriter, w: Buffer, b: Buffer, panels: Buffer) -> None:
        depth, gates = w.shape
        tape.call(
            kernel,
            panels.shape[0],
            depth * op.lanes,
            w=w,
            b=b,
            panels=panels,
            depth=depth,
            cells=gates // 4,
            order=gate_positions(op.gate_order),
            forget_bias=op.forget_bias,
        )

    return bind


def _phases(batch: int, recurrent_bytes: int, target: Target) -> int:
    """Phases halve the reads of the weights, but shorten the threads' shares. They pay only where reading is the limit.

    Outside the cache, that is for a batch of up to a row for each lane of float32.
    """
    rows, is_cached = target.vector_bytes // 4, less(recurrent_bytes, _CACHED_BYTES + 1)
    is_limit = less(batch * select(is_cached, _CACHE_SPEEDUP, 1), rows + 1) * less(_SMALL_BYTES, recurrent_bytes)
    return select(is_limit, select(is_cached, target.panel_vectors, _PHASES), 1)


@binds(PackedLSTM)
def lstm(op: PackedLSTM, target: Target) -> Bind:
    dtype, lanes = op.x.dtype, target.lanes(op.x.dtype)
    run_phase, begin, clear_rest = (
        load_kernel(target, f"nn.lstm.{n}", T=dtype) for n in ("run_phase", "begin", "clear_rest")
    )
    advance = load_kernel(target, "nn.lstm.advance")

    def bind(tape: TapeWriter, *buffers: Buffer) -> None:
        ports = by_port(op, buffers)
        length, cs_prev, w, _ = (ports.pop(name) for name in ("seq_len_max", "cs_prev", "w", "b"))
        (steps, batch, inputs), cells, groups = ports["x"].shape, cs_prev.shape[1], ports["panels"].shape[0]
        cursor, state = tape.allocate(np.dtype(np.int64), [_CURSOR_WORDS]), tape.allocate(dtype, (groups, batch, lanes))
        sizes = {"cursor": cursor, "state": state, "batch": batch, "cells": cells}
        fault = bad_length(steps)
        tape.call(begin, 1, state.count / 4, fault, seq_len_max=length, cs_prev=cs_prev, steps=steps, **sizes)
        if not (steps and batch and cells):
            return

        ahead = maximum(1, minimum(steps, _ROWS_AHEAD // batch))
        block_rows = ahead * minimum(batch, _ROWS_AHEAD)
        phase_groups = -(-groups // _phases(batch, cells * w.shape[1] * dtype.itemsize, target))
        phases, kept = -(-groups // phase_groups), [buffer for buffer in buffers[-7:-1] if buffer.needed] + [ports["h"]]
        for buffer in kept:
            size = batch * cells
            tape.call(clear_rest, steps, size / 100, cursor=cursor, output=buffer, size=size)
        gates = tape.allocate(dtype, (groups, block_rows, 4 * lanes)) if ahead > 1 else None

        def write_phase() -> None:
            tape.call(
                run_phase,
                phase_groups * -(-batch // block_rows),
                (minimum(batch, block_rows) + 2) * w.count / groups / _MULTIPLIES_PER_NANOSECOND,
                **{name: buffer if buffer.needed or name == "h" else None for name, buffer in ports.items()},
                **sizes,
                gates=gates,
                inputs=inputs,
                ahead=ahead,
                block_rows=block_rows,
                phases=phases,
                phase_groups=phase_groups,
                use_peephole=op.use_peephole,
                clip=op.cell_clip,
            )
            tape.call(advance, 1, cursor=cursor, phases=phases, ahead=ahead)

        tape.loop(cursor, write_phase)

    return bind
