"""Lowering Einsum to a batched matrix product, between two rearrangements of axes that work at any rank."""

from collections.abc import Sequence

from graphops.internal_ops.shaping import GroupAxes, UngroupAxes
from ops_registry import Tensor, ops
from ops_registry.core import (
    Operand,
)
from ops_registry.linalg.einsum import ELLIPSIS, Equation, labels_of


def as_matrix_product(op: ops.Einsum, target: object) -> Operand:
    """A lowering for any device: group the axes of the operands into batch, rows, depth and columns, and multiply."""
    equation = Equation.parse(op.equation)
    if len(op.inputs) == 1:
        groups = list(labels_of(equation.output))
        values = _grouped(op.inputs[0], equation.inputs[0], groups)
    else:
        values, groups = _product(equation, *op.inputs)
    if _has_axes(equation.output, groups):
        return values
    return UngroupAxes(values, op.inputs, equation=op.equation, labels="".join(groups))


def _product(equation: Equation, x: Tensor, y: Tensor) -> tuple[Operand, list[str]]:
    """Return the output's values, and the labels that each of their axes holds."""
    (left, right), wanted = equation.inputs, labels_of(equation.output)
    batch = "".join(label for label in wanted if label in left and label in right)
    rows = "".join(label for label in wanted if label not in right)
    columns = "".join(label for label in wanted if label not in left)
    depth = "".join(label for label in labels_of(left) if label in right and label not in wanted)
    if depth and not rows and not columns:  # Dot products, which would fill one column of each packed panel
        return ops.Sum(_grouped(x, left, [*batch, depth]) * _grouped(y, right, [*batch, depth]), -1), [*batch]
    is_flipped = x.dtype.kind != "c" and bool(depth) and _has_axes(right, [*batch, columns, depth])
    a, b = _grouped(x, left, [*batch, rows, depth]), y if is_flipped else _grouped(y, right, [*batch, depth, columns])
    return ops.BatchMatMulV2(a, b, adj_y=is_flipped) if depth else a * b, [*batch, rows, columns]


def _has_axes(subscripts: str, groups: Sequence[str]) -> bool:
    """Return whether there is already one axis for each group, in order, after any of an ellipsis."""
    return list(subscripts.removeprefix(ELLIPSIS)) == list(groups)


def _grouped(x: Tensor, subscripts: str, groups: Sequence[str]) -> Operand:
    """Group the axes of `x`, and sum over those that no group has."""
    if summed := "".join(label for label in labels_of(subscripts) if label not in "".join(groups)):
        return ops.Sum(GroupAxes(x, subscripts=subscripts, groups=[*groups, summed]), -1)
    return x if _has_axes(subscripts, groups) else GroupAxes(x, subscripts=subscripts, groups=groups)
