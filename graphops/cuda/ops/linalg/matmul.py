"""Matrix products, the scales and shifts after them, and attention as two of them around a softmax."""

import numpy as np

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import FULL_FLOATS, binds, lowers, on
from graphops.cuda.ops.linalg.epilogues import Epilogue, with_epilogue
from graphops.cuda.ops.linalg.products import multiply
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.attention import Attention
from graphops.internal_ops.computation import Replacement
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from ops_registry import Tensor, ops
from ops_registry.linalg.matmul import MatrixProduct

lowers(ops.MatMul, ops.BatchMatMul, ops.BatchMatMulV2)(widen_halves)


@binds(ops.MatMul, ops.BatchMatMul, ops.BatchMatMulV2, when=on(FULL_FLOATS))
def product(op: MatrixProduct, driver: Driver) -> Bind:
    left, right = "kr" if op.transposed[0] else "rk", "ck" if op.transposed[1] else "kc"

    def bind(tape: GpuWriter, a: Buffer, b: Buffer, out: Buffer, epilogue: Epilogue) -> None:
        batch = "".join(map(chr, range(out.rank - 2)))  # Any characters will do, but for those of the matrices.
        first, second = ((x.view(), batch[out.rank - x.rank :] + letters) for x, letters in ((a, left), (b, right)))
        multiply(tape, first, second, (out.view(), batch + "rc"), epilogue)

    return with_epilogue(op, bind)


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
