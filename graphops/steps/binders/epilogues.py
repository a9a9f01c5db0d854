"""What the devices' binders share for ops that are WithEpilogue."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphops.internal_ops.epilogue import WithEpilogue
from graphops.steps.buffers import Buffer
from graphops.steps.views.movement import contiguous
from graphops.steps.writer import Writer
from ops_registry.core import Spec
from ops_registry.core.inference import infer_outputs


class FusedPorts(NamedTuple):
    """The buffers of a fused node. The product alone has `shape`, which a residual may broadcast to that of `out`.

    The residual has the shape of `out`. There are `operands` if the steps of an UnlessFolded are yet to be applied.
    """

    factors: list[Any]
    shape: tuple[int, ...]
    operands: Buffer | None
    bias: Buffer | None
    residual: Buffer | None
    out: Buffer


def fused_ports(tape: Writer, op: WithEpilogue, arguments: Sequence[Any]) -> FusedPorts:
    """Name the arguments of a bind function, and check the residual."""
    *factors, biases, residuals, is_folded, operands, out = arguments
    bias, residual = (next(iter(given), None) for given in (biases, residuals))
    shape = Spec(out.dtype, op.own_dims(*factors)).concrete_shape if residual else out.shape
    if residual and residual.shape != shape:
        infer_outputs(op.adder, [Spec(out.dtype, shape), residual])
        residual = contiguous(tape, residual.view().broadcast(out.shape))
    return FusedPorts(
        factors, shape, operands[0] if is_folded and not is_folded[0].array else None, bias, residual, out
    )
