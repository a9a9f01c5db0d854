"""Canonical dense layers: a tensordot or an Einsum with one matrix of weights becomes a plain matrix product."""

from math import prod

from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.shaping import ReshapeLast
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.sizes import dims_of, elements_of, product_of
from ops_registry import Tensor, ops
from ops_registry.core import dtypes
from ops_registry.linalg.einsum import ELLIPSIS, Equation


def multiply_unflattened(op: ops.Reshape, context: Context) -> Replacement:
    """`tensordot` flattens all axes but the last, multiplies, and restores them."""
    product = op.tensor.op
    if type(product) is not ops.MatMul or product.transpose_a or not context.is_private(op.tensor):
        return None
    flatten, weights = product.a.op, product.b
    if type(flatten) is not ops.Reshape or not weights.spec.size or not dtypes.is_in(weights.dtype, dtypes.FLOATS):
        return None
    x, (depth, columns) = flatten.tensor, weights.spec.dims[:: -1 if product.transpose_b else 1]
    if len(x.shape or ()) < 2 or x.spec.dims[-1] != depth:
        return None
    leading = dims_of(x)[:-1]
    if elements_of(flatten.shape) not in ([product_of(leading), depth], [-1, depth]):
        return None
    if elements_of(op.shape) != [*leading, columns]:
        return None
    stacked = ops.BatchMatMulV2(x, weights, adj_y=product.transpose_b)
    stacked.origin = product.origin
    return stacked


def contract_last_axes(op: ops.Einsum, context: Context) -> Replacement:
    """An Einsum of the last axes of `x` with the first of its weights, whose other axes take their place."""
    equation = Equation.parse(op.equation)
    if len(op.inputs) != 2 or not dtypes.is_in(op.output.dtype, dtypes.FLOATS):
        return None
    (x, weights), (left, right) = op.inputs, equation.inputs
    count = len(set(left) & set(right))
    if not count or ELLIPSIS in right or not weights.spec.size or len(x.shape or ()) <= count:
        return None
    if left[-count:] != right[:count] or equation.output != left[:-count] + right[count:]:
        return None
    depth, columns = weights.spec.concrete_shape[:count], weights.spec.concrete_shape[count:]
    if len(set(left + right)) != len(left + right) - count or x.spec.dims[-count:] != depth:
        return None
    matrix = weights if len(depth) == len(columns) == 1 else ops.Reshape(weights, [prod(depth), prod(columns)])
    rows = _with_last_axes(x, count, (prod(depth),))
    return _with_last_axes(ops.BatchMatMulV2(rows, matrix).output, 1, columns)


def drop_batch_of_one(op: ops.BatchMatMulV2, context: Context) -> Replacement:
    """Weights that are a stack of one matrix, as in `matmul(x, [w])`, are that matrix."""
    weights = op.y
    if not weights.spec.size or not context.is_invariant(weights) or len(op.x.shape or ()) < weights.spec.rank:
        return None
    *batch, rows, columns = weights.spec.concrete_shape
    if not batch or prod(batch) > 1:
        return None
    return ops.BatchMatMulV2(op.x, ops.Reshape(weights, [rows, columns]), adj_x=op.adj_x, adj_y=op.adj_y)


def _with_last_axes(x: Tensor, count: int, sizes: tuple[int, ...]) -> Tensor:
    return x if count == len(sizes) == 1 else ReshapeLast(x, count=count, sizes=sizes).y
