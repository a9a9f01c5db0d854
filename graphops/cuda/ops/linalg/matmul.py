"""Matrix products, the scales and shifts after them, and attention as two of them around a softmax."""

import numpy as np

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import FULL_FLOATS, binds, lowers, on
from graphops.cuda.ops.linalg.products import multiply
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.attention import Attention
from graphops.internal_ops.channels import FoldSteps, UnlessFolded
from graphops.internal_ops.computation import Replacement
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from ops_registry import Tensor, constant, ops
from ops_registry.linalg.matmul import MatrixProduct

lowers(ops.MatMul, ops.BatchMatMul, ops.BatchMatMulV2)(widen_halves)


@binds(ops.MatMul, ops.BatchMatMul, ops.BatchMatMulV2, when=on(FULL_FLOATS))
def product(op: MatrixProduct, driver: Driver) -> Bind:
    left, right = "kr" if op.transposed[0] else "rk", "ck" if op.transposed[1] else "kc"

    def bind(tape: GpuWriter, a: Buffer, b: Buffer, out: Buffer) -> None:
        batch = "".join(map(chr, range(out.rank - 2)))  # Any characters will do, but for those of the matrices.
        factors = ((x.view(), batch[out.rank - x.rank :] + letters) for x, letters in ((a, left), (b, right)))
        multiply(tape, *factors, (out.view(), batch + "rc"))  # type: ignore[call-arg]

    return bind


@lowers(FoldSteps)
def fold_nothing(op: FoldSteps, driver: Driver) -> Replacement:
    """Leave scales and shifts unfolded: the elementwise kernel after the product applies them at almost no cost."""
    return [op.weights, constant(np.full(op.bias.spec.concrete_shape, -0.0, op.bias.dtype)), constant(False)]


@lowers(UnlessFolded)
def as_elementwise(op: UnlessFolded, driver: Driver) -> Replacement:
    y, shape = op.x, [-1, *[1] * (op.x.spec.rank - 1 - op.axis % op.x.spec.rank)]
    for step, values in zip(op.steps, ops.Unpack(op.operands, num=len(op.steps)).output, strict=True):
        y = getattr(ops, step)(y, ops.Reshape(values, shape))
    return ops.SelectV2(op.is_folded, op.x, y)


@lowers(Attention)
def as_products(op: Attention, driver: Driver) -> Replacement:
    def is_all(tensor: Tensor, value: object) -> bool:
        return tensor.shape == () and tensor.spec.has_value and bool(tensor.spec.array == value)

    scores = ops.Transpose(op.queries, op.query_order).y @ ops.Transpose(op.keys, op.key_order).y
    scores = scores if is_all(op.scale, 1) else scores * op.scale
    scores = scores if is_all(op.bias, 0) else scores + op.bias
    scores = scores if is_all(op.visible, True) else ops.SelectV2(op.visible, scores, op.filler).output
    weights = ops.Softmax(scores).softmax
    weights = weights if is_all(op.gate, 1) else weights * op.gate
    if not is_all(op.blank, False):
        weights = ops.SelectV2(op.blank, np.zeros((), weights.dtype), weights).output
    return ops.Transpose(weights @ ops.Transpose(op.values, op.value_order).y, op.output_order)
