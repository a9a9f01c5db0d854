"""Attention fusion: finding a product, the scaling and masking of its scores, Softmax, and another product."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from graphops.internal_ops.attention import Attention
from graphops.internal_ops.computation import Replacement
from graphops.passes.simplify.arithmetic import FULL_FLOATS, scalar_beside
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.transposes import order_of, source_of
from ops_registry import Operation, Tensor, ops
from ops_registry.core import dtypes
from ops_registry.linalg.einsum import ELLIPSIS, Equation
from ops_registry.linalg.matmul import MatrixProduct

_Order: TypeAlias = tuple[int, ...]
_Terms: TypeAlias = dict[str, Tensor]
_Stage: TypeAlias = Callable[[Operation], Iterator[tuple[Tensor, _Terms]]]
"""Yields each way to read a node as a step of attention: the scores that it takes, and Attention's other inputs."""

_NEUTRAL = {"scale": 1, "bias": 0, "visible": True, "filler": 0, "gate": 1, "blank": False}


class _Product(NamedTuple):
    """Two factors, the orders that make stacks of matrices of them, and the order of the result."""

    left: Tensor
    right: Tensor
    left_order: _Order
    right_order: _Order
    output_order: _Order


def join_attention(op: Operation, context: Context) -> Replacement:
    floats = dtypes.FLOATS if context.attends_in_place else FULL_FLOATS
    if len(op.input_tensors) != 2 or not dtypes.is_in(op.as_tensor().dtype, floats):
        return None
    for position, weights in enumerate(op.input_tensors):
        if found := _trace(weights, _STAGES, context):
            path, terms = found
            scores, mixing = _scoring_product(path[0]), _mixing_product(op, position)
            if scores and mixing and _can_join(path, op, terms, [scores.right, mixing.right], context):
                return _joined(scores, mixing, terms, [*path, op])
    return None


def transpose_in_attention(op: ops.Transpose, context: Context) -> Replacement:
    attention, order = op.x.op, order_of(op.y)
    if not isinstance(attention, Attention) or not order or order[-1] != len(order) - 1 or not context.is_private(op.x):
        return None
    attrs = attention.attrs | {"output_order": tuple(attention.output_order[axis] for axis in order)}
    name, origin = op.graph.unique_name(attention.type), attention.origin.absorbing(op.origin)
    return Attention.restore(op.graph, name, attention.input_tensors, attrs, (), origin)


def _can_join(
    path: Sequence[Operation], last: Operation, terms: _Terms, packed: Sequence[Tensor], context: Context
) -> bool:
    """Return whether to fuse.

    Where the kernel packs keys and values, invariant ones stay with plain products, which pack them ahead of the runs.
    So does a single query, as in a decoder's loop: fused, it would pack all the keys and values again at each step.
    """
    scores = path[0].as_tensor().shape or ()
    is_single_query = isinstance(last, MatrixProduct) and scores[-2:-1] == (1,)
    return (
        type(path[0]) is type(last)
        and all(term.shape is not None and len(term.shape) <= len(scores) for term in terms.values())
        and (context.attends_in_place or not (is_single_query or any(map(context.is_invariant, packed))))
    )


def _joined(scores: _Product, mixing: _Product, terms: _Terms, nodes: Sequence[Operation]) -> Operation:
    queries, query_order = _before_transpose(scores.left, scores.left_order)
    keys, key_order = _before_transpose(scores.right, scores.right_order)
    values, value_order = _before_transpose(mixing.right, mixing.right_order)
    joined = Attention(
        queries,
        keys,
        values,
        *(terms.get(name, neutral) for name, neutral in _NEUTRAL.items()),
        query_order=query_order,
        key_order=key_order,
        value_order=value_order,
        output_order=mixing.output_order,
        broadcasts=isinstance(nodes[0], ops.BatchMatMulV2),
    )
    joined.origin = nodes[0].origin.absorbing(*(node.origin for node in nodes[1:]))
    return joined


def _before_transpose(factor: Tensor, order: _Order) -> tuple[Tensor, _Order]:
    earlier = order_of(factor)
    return (source_of(factor), tuple(earlier[axis] for axis in order)) if earlier else (factor, order)


def _trace(tensor: Tensor, stages: Sequence[_Stage], context: Context) -> tuple[list[Operation], _Terms] | None:
    """Go back through some of `stages`, Softmax among them, to a product. Return the nodes from that one on."""
    if not context.is_private(tensor) or not tensor.op.built_in:
        return None
    if isinstance(tensor.op, MatrixProduct | ops.Einsum):
        return None if _normalizing in stages else ([tensor.op], {})
    for index, stage in enumerate(stages):
        for earlier, terms in stage(tensor.op):
            if found := _trace(earlier, stages[index + 1 :], context):
                return [*found[0], tensor.op], found[1] | terms
        if stage is _normalizing:
            break
    return None


def _either_way(op: Operation, name: str) -> Iterator[tuple[Tensor, _Terms]]:
    x, y = op.input_tensors
    yield x, {name: y}
    yield y, {name: x}


def _blanking(op: Operation) -> Iterator[tuple[Tensor, _Terms]]:
    if isinstance(op, ops.SelectV2):
        blank, zero, weights = op.input_tensors
        if blank.shape and blank.shape[-1] == 1 and scalar_beside(weights, zero) == 0:
            yield weights, {"blank": blank}


def _gating(op: Operation) -> Iterator[tuple[Tensor, _Terms]]:
    if isinstance(op, ops.Mul):
        yield from _either_way(op, "gate")


def _normalizing(op: Operation) -> Iterator[tuple[Tensor, _Terms]]:
    if isinstance(op, ops.Softmax):
        yield op.logits, {}


def _masking(op: Operation) -> Iterator[tuple[Tensor, _Terms]]:
    if isinstance(op, ops.SelectV2):
        condition, x, y = op.input_tensors
        yield x, {"visible": condition, "filler": y}
        yield y, {"visible": ~condition, "filler": x}


def _shifting(op: Operation) -> Iterator[tuple[Tensor, _Terms]]:
    if isinstance(op, ops.AddV2):
        yield from _either_way(op, "bias")
    elif isinstance(op, ops.Sub):
        yield op.x, {"bias": -op.y}


def _scaling(op: Operation) -> Iterator[tuple[Tensor, _Terms]]:
    if isinstance(op, ops.Mul):
        yield from _either_way(op, "scale")
    elif isinstance(op, ops.RealDiv) and op.y.spec.size == 1:
        yield op.x, {"scale": ops.Reciprocal(op.y).y}


_STAGES: list[_Stage] = [_blanking, _gating, _normalizing, _masking, _shifting, _scaling]


def _scoring_product(op: Operation) -> _Product | None:
    """Read a node as a product whose result needs no transposing."""
    if isinstance(op, MatrixProduct):
        return _matrix_product(op)
    equation = Equation.parse(op.attrs["equation"])
    if len(equation.inputs) != 2 or len(equation.output) < 2:
        return None
    return _labelled_product(op, int(equation.output[-2] not in equation.inputs[0]), equation.output[:-1])


def _mixing_product(op: Operation, position: int) -> _Product | None:
    """Read a node as a product whose left factor is the input at `position`, and needs no transposing."""
    if isinstance(op, MatrixProduct):
        return None if position or op.transposed[0] else _matrix_product(op)
    return _labelled_product(op, position, Equation.parse(op.attrs["equation"]).inputs[position][:-1])


def _matrix_product(op: MatrixProduct) -> _Product | None:
    left, right = op.input_tensors
    if not left.shape or not right.shape:
        return None

    def order(rank: int, transposed: bool) -> _Order:
        return (*range(rank - 2), rank - 1, rank - 2) if transposed else tuple(range(rank))

    ranks = len(left.shape), len(right.shape)
    left_order, right_order = map(order, ranks, op.transposed)
    return _Product(left, right, left_order, right_order, order(max(ranks), False))


def _labelled_product(op: Operation, position: int, leading: str) -> _Product | None:
    """`leading` has the labels of the batch axes, and then that of the rows."""
    equation = Equation.parse(op.attrs["equation"])
    left, right = equation.inputs[position], equation.inputs[1 - position]
    depth, column = ("".join(set(labels) - set(leading)) for labels in (left, equation.output))
    labels = leading + depth + column
    if len(depth) != 1 or len(column) != 1 or len(set(labels)) < len(labels) or ELLIPSIS in labels:
        return None
    pairs = [(left, leading + depth), (right, leading[:-1] + depth + column), (leading + column, equation.output)]
    factors = op.input_tensors[position], op.input_tensors[1 - position]
    if any(sorted(given) != sorted(wanted) for given, wanted in pairs) or equation.output[-1] != column:
        return None
    if not leading or any(factor.shape is None for factor in factors):
        return None
    return _Product(*factors, *(tuple(map(given.index, wanted)) for given, wanted in pairs))
