"""Epilogues: the scales, shifts, bias, residual and activation that are fused into the product before them."""

from typing import Any, NamedTuple

import numpy as np

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import binds, lowers
from graphops.cuda.ops.linalg.kernels import epilogue as stages
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.channels import FoldSteps, UnlessFolded
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.epilogue import NO_ACTIVATION, WithEpilogue, activation_of
from graphops.kernels.storage import stored_as
from graphops.passes.fusion.epilogues import takes_unpacked_epilogue
from graphops.steps.binders.epilogues import fused_ports
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from graphops.steps.views.movement import spread
from ops_registry import Operation, constant, ops
from ops_registry.core import dtypes


class GpuEpilogue(NamedTuple):
    """What follows a product whose result fills a buffer, and has its channels along the last axis of that.

    Each of `steps` applies a row of `operands` to the channels. Then come the bias, the residual, which has the shape
    of the buffer, and the activation, as `activation_of` gives it.
    """

    bias: Buffer | None = None
    residual: Buffer | None = None
    activation: tuple[str, float, float, float] = NO_ACTIVATION
    steps: tuple[str, ...] = ()
    operands: Buffer | None = None

    def arguments(self, out: Buffer) -> dict[str, Any]:
        """Return what a kernel needs to apply it. `out` stands in for a buffer that is absent."""
        curve, slope, low, high = self.activation
        flags = {stages.BIAS: self.bias, stages.RESIDUAL: self.residual}
        bits = sum(flag for flag, buffer in flags.items() if buffer)
        bits += stages.CLAMP * (low > -np.inf) + stages.SLOPE * (slope != 1)
        numbers = np.array([slope, low, high], out.dtype).view(stored_as(dtypes.name_of(out.dtype))).tolist()
        return {
            "stages": bits + stages.program(curve, self.steps),
            "channels": out.shape[-1] if out.shape else 1,
            **{name: getattr(self, name) or out for name in ("operands", "bias", "residual")},
            **dict(zip(("slope", "low", "high"), numbers, strict=True)),
        }


NO_EPILOGUE = GpuEpilogue()


def finish(tape: GpuWriter, out: Buffer, epilogue: GpuEpilogue) -> None:
    """Apply an epilogue in place, in one launch, or in none if it is empty."""
    if epilogue == NO_EPILOGUE or not out.count:
        return
    channels = out.shape[-1]
    share = -(-out.count // (channels * stages.RUN)) * channels
    kernel = tape.driver.load("linalg.epilogue.in_place", dtype=out.dtype)
    tape.call(kernel, share, out=out, count=out.count, share=share, **epilogue.arguments(out))


def with_epilogue(op: Operation, bind: Bind) -> Bind:
    """Return the Bind of an op that may be WithEpilogue, given one that takes a GpuEpilogue after the output."""
    if not isinstance(op, WithEpilogue):
        return lambda *arguments: bind(*arguments, NO_EPILOGUE)

    def bind_fused(tape: GpuWriter, *arguments: Any) -> None:
        factors, shape, operands, bias, residual, out = fused_ports(tape, op, arguments)
        epilogue = GpuEpilogue(bias, residual, activation_of(op), tuple(op.channel_steps) if operands else (), operands)
        if shape == out.shape:
            bind(tape, *factors, out, epilogue)
            return
        bind(tape, *factors, sums := tape.allocate(out.dtype, shape), NO_EPILOGUE)
        spread(tape, sums, out.view())
        finish(tape, out, epilogue)

    return bind_fused


@lowers(FoldSteps)
def fold_nothing(op: FoldSteps, driver: Driver) -> Replacement:
    """Leave scales and shifts unfolded: the epilogue applies them at almost no cost."""
    return [op.weights, constant(np.full(op.bias.spec.concrete_shape, -0.0, op.bias.dtype)), constant(False)]


@lowers(UnlessFolded)
def as_elementwise(op: UnlessFolded, driver: Driver) -> Replacement:
    """Steps that no epilogue can take join the elementwise ops after them."""
    if op.axis == -1 and takes_unpacked_epilogue(op.x.op):
        return None
    y, shape = op.x, [-1, *[1] * (op.x.spec.rank - 1 - op.axis % op.x.spec.rank)]
    for step, values in zip(op.steps, ops.Unpack(op.operands, num=len(op.steps)).output, strict=True):
        y = getattr(ops, step)(y, ops.Reshape(values, shape))
    return ops.SelectV2(op.is_folded, op.x, y)


@binds(UnlessFolded, when=lambda op: op.axis == -1)
def unless_folded(op: UnlessFolded, driver: Driver) -> Bind:
    def bind(tape: GpuWriter, x: Buffer, is_folded: Buffer, operands: Buffer, out: Buffer) -> None:
        tape.copy(x.view(), out.view())
        finish(tape, out, NO_EPILOGUE if is_folded.array else GpuEpilogue(steps=tuple(op.steps), operands=operands))

    return bind
