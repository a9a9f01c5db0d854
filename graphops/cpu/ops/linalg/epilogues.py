"""Epilogues: the bias, residual and activation that are fused into the product or convolution before them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.ops.linalg.panels import Epilogue
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops import channels
from graphops.internal_ops.channels import CHANNEL_STEPS, FoldSteps, UnlessFolded
from graphops.internal_ops.epilogue import LINEAR, WithEpilogue
from graphops.steps.binders.epilogues import fused_ports
from graphops.steps.buffers import Buffer
from graphops.steps.views.movement import contiguous
from ops_registry import Operation
from ops_registry.core.dtypes import DType

_ELEMENTS_PER_NANOSECOND = 4


def _step_table(steps: Sequence[str]) -> list[int]:
    return [len(steps), *map(list(CHANNEL_STEPS).index, steps)]


class Finisher:
    """Applies an epilogue in a pass of its own, after the steps of an UnlessFolded if it is given their operands."""

    def __init__(self, target: Target, dtype: DType, curve: str = LINEAR, steps: Sequence[str] = ()) -> None:
        self._kernel = load_kernel(target, "linalg.channels.finish_rows", T=dtype, curve=curve)
        self._steps = steps

    def __call__(
        self, tape: TapeWriter, sums: Buffer, out: Buffer, epilogue: Epilogue, operands: Buffer | None = None
    ) -> None:
        columns = out.shape[-1]
        rows, cost = out.count // max(1, columns), columns / _ELEMENTS_PER_NANOSECOND
        steps = {"steps": _step_table(self._steps if operands else ()), "operands": operands}
        tape.call(self._kernel, rows, cost, sums=sums, out=out, columns=columns, **steps, **epilogue._asdict())


def with_epilogue(op: Operation, target: Target, bind: Bind) -> Bind:
    """Return the Bind of an op that may be WithEpilogue, given one that takes an Epilogue after the output."""
    if not isinstance(op, WithEpilogue):
        return lambda *arguments: bind(*arguments, Epilogue())
    dtype, activation = op.as_tensor().dtype, (op.curve != LINEAR, op.slope, op.low, op.high)
    finish = Finisher(target, dtype, op.curve, op.channel_steps) if op.residual or op.operands else None

    def bind_fused(tape: TapeWriter, *arguments: Any) -> None:
        factors, shape, unfolded, bias, residual, out = fused_ports(tape, op, arguments)
        epilogue = Epilogue(bias, residual, *activation)
        if shape == out.shape and not unfolded:
            bind(tape, *factors, out, epilogue)
            return
        assert finish is not None
        bind(tape, *factors, sums := tape.allocate(dtype, shape), Epilogue())
        finish(tape, contiguous(tape, sums.view().broadcast(out.shape)), out, epilogue, unfolded)

    return bind_fused


@binds(FoldSteps)
def fold_steps(op: FoldSteps, target: Target) -> Bind:
    kernel = load_kernel(target, "linalg.channels.fold", T=op.weights.dtype)
    limits = {
        "tiny": float(np.finfo(op.weights.dtype).tiny),
        "max_growth": channels.MAX_GROWTH,
        "max_bias": channels.MAX_BIAS,
    }

    def bind(tape: TapeWriter, weights: Buffer, operands: Buffer, folded: Buffer, bias: Buffer, flag: Buffer) -> None:
        tape.call(
            kernel,
            1,
            weights.count,
            weights=weights,
            operands=operands,
            folded=folded,
            bias=bias,
            is_folded=flag,
            scales=tape.allocate(bias.dtype, bias.shape),
            steps=_step_table(op.steps),
            rows=weights.count // (bias.count * op.run),
            channels=bias.count,
            run=op.run,
            **limits,
        )

    return bind


@binds(UnlessFolded)
def unless_folded(op: UnlessFolded, target: Target) -> Bind:
    """Apply the scales and shifts that could not be folded, after a product that has no epilogue."""
    finish = Finisher(target, op.x.dtype, steps=op.steps)

    def bind(tape: TapeWriter, x: Buffer, is_folded: Buffer, operands: Buffer, out: Buffer) -> None:
        if is_folded.array:
            out.share(x)
            return
        axes = list(range(x.rank))
        axes.append(axes.pop(op.axis))
        sums = contiguous(tape, x.view().transposed(axes))
        finish(tape, sums, result := tape.allocate(x.dtype, sums.shape), Epilogue(), operands)
        tape.assign(out, result.view().transposed(np.argsort(axes).tolist()))

    return bind
