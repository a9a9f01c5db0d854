"""The LSTM ops. Packing the weights is an op of its own, so constant weights are packed once."""

from dataclasses import KW_ONLY
from typing import Any

from graphops.cpu.binders.halves import in_single_precision
from graphops.cpu.binders.table import Bind, binds, lowers
from graphops.cpu.buffers import Buffer
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from graphops.rewrite.computation import Replacement
from ops_registry import InvalidArgumentError, Operation, Tensor
from ops_registry.core import Dims, Input, Spec, TypeVariable, output, port, shapes
from ops_registry.recurrent import SequenceLSTM

_ROWS_AHEAD = 96  # The inputs of this many rows, over steps and batch, are projected together.
_SMALL_BATCH = 16  # Above this, arithmetic and not memory is the limit.
_MULTIPLIES_PER_NANOSECOND = 32


class PackGates(Operation, registered=False):
    """`w` with `b` as its last row, in panels `[groups, panels, depth + 1, width]`.

    A group is `lanes` cells. Its columns are their gates i, f, c and o, one vector each.
    """

    w: Input = port(TypeVariable("T"), rank=2)
    b: Input = port("T", rank=1)
    _: KW_ONLY
    gate_order: str
    forget_bias: float
    lanes: int
    width: int
    panels = output("T")

    def infer(self, w: Spec, b: Spec) -> Dims:
        gates = shapes.merge_size("the columns of w and the size of b", w.dims[1], b.dims[0])
        if gates and gates % 4:
            raise InvalidArgumentError(f"w must have 4 columns for each cell, but has {gates}")
        groups = gates and -(-gates // (4 * self.lanes))
        return (groups, 4 * self.lanes // self.width, shapes.total([w.dims[0], 1]), self.width)


class PackedLSTM(SequenceLSTM, registered=False):
    """An LSTM whose weights and bias are read from `panels`; `w` and `b` give only their shapes."""

    panels: Input = port("T")

    def infer(self, seq_len_max: Spec, x: Spec, *others: Spec) -> list[Dims]:
        return super().infer(seq_len_max, x, *others[:-1])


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
    kernel = load_kernel(target, "lstm.pack", T=op.w.dtype)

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
            order=[op.gate_order.index(gate) for gate in "ifco"],
            forget_bias=op.forget_bias,
        )

    return bind


@binds(PackedLSTM)
def lstm(op: PackedLSTM, target: Target) -> Bind:
    kernel = load_kernel(target, "lstm.run", T=op.x.dtype)
    lanes = target.lanes(op.x.dtype)
    names = [field.name for field in (*op.schema.inputs, *op.schema.outputs)]

    def bind(tape: TapeWriter, *buffers: Buffer) -> None:
        ports = dict(zip(names, buffers, strict=True))
        x, w, _ = ports["x"], ports.pop("w"), ports.pop("b")
        (steps, batch, inputs), cells, groups = x.shape, ports["h"].shape[-1], ports["panels"].shape[0]
        ahead = max(1, min(steps, _ROWS_AHEAD // max(batch, 1)))
        block_rows = ahead * min(batch, _ROWS_AHEAD)
        tape.call(
            kernel,
            max(1, -(-steps // ahead)) if batch and cells else 1,
            ahead * (batch + 2) * w.count / _MULTIPLIES_PER_NANOSECOND,
            f"seq_len_max is {{}}, but must be in [0, {steps}]",
            **{name: buffer if buffer.needed or name == "h" else None for name, buffer in ports.items()},
            gates=tape.allocate(x.dtype, (groups if ahead > 1 else 1, block_rows, 4 * lanes)),
            state=tape.allocate(x.dtype, (groups, batch, lanes)),
            steps=steps,
            batch=batch,
            inputs=inputs,
            cells=cells,
            ahead=ahead,
            block_rows=block_rows,
            share_weights=batch <= _SMALL_BATCH,
            use_peephole=op.use_peephole,
            clip=op.cell_clip,
        )

    return bind
