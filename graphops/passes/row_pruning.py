"""Row pruning: computing only the first or the last row of a tensor, if nothing reads the others.

A classifier reads its first token, and a language model its last. That slice moves up through the ops that work row by
row, such as dense layers, activations and layer norms. Other rows stay where they are, since an operand that turns out
to broadcast has a first row and a last one, but no third.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from graphops.internal_ops.channels import UnlessFolded
from graphops.internal_ops.computation import Computation, Replacement
from graphops.internal_ops.shape_check import Check
from graphops.passes.expand import values_read
from graphops.passes.simplify.views import constant_key
from ops_registry import Operation, Tensor, ops
from ops_registry.math.elementwise import Elementwise
from ops_registry.math.reductions import Reduction


class _Row(NamedTuple):
    """The first (0) or last (-1) position along an axis, which is counted from the end and is not the last."""

    axis: int
    position: int


_ENDS = [(0, 0), (slice(0, 1, 1), 0), (slice(None, 1, 1), 0), (-1, -1), (slice(-1, None, 1), -1)]


def prune_rows(computation: Computation) -> None:
    operations = computation.operations()
    picks = {op: row for op in operations if (row := _picked(op))}
    narrowed = _narrowed(operations, computation.outputs, picks) if picks else {}
    if not any(isinstance(op, ops.MatMul | ops.BatchMatMulV2) for op in narrowed):
        return
    rows: dict[Tensor, Tensor] = {}

    def rule(op: Operation) -> Replacement:
        if op in picks and op.input_tensors[0] in rows:
            return _copy(op, [rows[op.input_tensors[0]], *op.input_tensors[1:]])
        if op in narrowed:  # The node itself stays for those who ask for its shape, and gets no kernel.
            cut = _cut_inputs(op, narrowed[op])
            if len(cut) > 1:
                computation.effects.append(Check(op))
            inputs = [t if t not in cut else rows[t] if t in rows else _cut(t, narrowed[op]) for t in op.input_tensors]
            rows[op.as_tensor()] = _copy(op, inputs).as_tensor()
        return None

    computation.rewrite(rule, operations)


def _narrowed(
    operations: Sequence[Operation], outputs: Sequence[Tensor], picks: dict[Operation, _Row]
) -> dict[Operation, _Row]:
    """Return the nodes of which only one row is wanted, and which can compute that alone."""
    wanted: dict[Tensor, set[_Row | None]] = defaultdict(set, {tensor: {None} for tensor in outputs})  # None is all.
    narrowed = {}
    for op in reversed(operations):
        row, cut = picks.get(op), set(op.input_tensors[:1])
        if not row and len(op.output_tensors) == 1 and len(rows := wanted[op.as_tensor()]) == 1:
            row = next(iter(rows))
            cut = _cut_inputs(op, row) if row else set()
            if row and cut:
                narrowed[op] = row
        for tensor in values_read(op):
            wanted[tensor].add(row if tensor in cut else None)
    return narrowed


def _picked(op: Operation) -> _Row | None:
    if type(op) is not ops.StridedSlice:
        return None
    key = [entry for entry in constant_key(op) or () if entry is not None]
    for axis in range(-len(key), -1):
        for entry, position in _ENDS:
            if key[axis] == entry and op.input.spec.dims[axis] != 1:
                return _Row(axis, position)
    return None


def _cut_inputs(op: Operation, row: _Row) -> set[Tensor]:
    """Return the inputs of which a node needs only the same row. There are none unless it works row by row."""
    inputs = op.input_tensors
    may_fail = op.as_tensor().dtype.kind in "iu"  # An integer division refuses a zero in any row.
    if not op.built_in or op.stateful or may_fail or any(tensor.shape is None for tensor in inputs):
        return set()
    if isinstance(op, Elementwise) and type(op).infer is Elementwise.infer:
        return {tensor for tensor in inputs if tensor.spec.rank >= -row.axis and tensor.spec.dims[row.axis] != 1}
    return {inputs[0]}.difference(inputs[1:]) if _acts_on_last_axis(op) else set()


def _acts_on_last_axis(op: Operation) -> bool:
    if isinstance(op, ops.MatMul | ops.BatchMatMulV2):
        return not op.transposed[0] and op.input_tensors[1].spec.rank == 2
    if isinstance(op, Reduction):
        return op.keep_dims and op.axis.spec.has_value and op.axis.spec.integers in [(-1,), (op.input.spec.rank - 1,)]
    return isinstance(op, ops.Softmax | ops.LogSoftmax) or (
        isinstance(op, UnlessFolded) and op.axis in (-1, op.x.spec.rank - 1)
    )


def _cut(x: Tensor, row: _Row) -> Tensor:
    span = slice(-1, None) if row.position else slice(1)
    return x[(..., span, *[slice(None)] * (-row.axis - 1))]


def _copy(op: Operation, inputs: Sequence[Tensor]) -> Operation:
    return op.copy(op.graph, op.graph.unique_name(op.type), inputs, ())
