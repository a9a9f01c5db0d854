"""Hoisting the input projections of recurrent cells: one large matrix product for a block of steps, not one a step.

A recurrent cell computes `x[t] @ w`, or `concat(x[t], h) @ w`. That is `(x @ w)[t]`, plus `h` times the other rows of
`w`. The steps may be those of a loop or be unrolled. Working in blocks bounds the memory that this takes, and the work
that is lost when a loop reads only a part of the sequence.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from functools import cache, partial
from typing import NamedTuple

from graphops.internal_ops.computation import Computation, Replacement
from graphops.internal_ops.rows import Item
from graphops.internal_ops.sequence_blocks import BLOCK_STEPS, SequenceBlock
from graphops.internal_ops.shape_check import Check
from graphops.passes.indexing import index_as_given
from graphops.passes.invariants import invariant_tensors
from graphops.passes.precision import Precision
from ops_registry import Operation, Tensor, ops
from ops_registry.core import NotKnown, dtypes
from ops_registry.math.elementwise import Elementwise

_MAX_LIFTED = 3  # elementwise ops between a sequence and its product


class _Block(NamedTuple):
    """Several steps of a sequence in one tensor.

    Given that tensor, or anything computed from it row by row, `cut` returns a function from a step's number to its
    rows.
    """

    steps: Tensor
    cut: Callable[[Tensor], Callable[[int], Tensor]]


class _Step(NamedTuple):
    """One step of a sequence: the step `number` of the block that `sequence` identifies.

    `block` builds that block, given how many bytes a row of its results will take.
    """

    sequence: Hashable
    block: Callable[[int], _Block]
    number: int
    length: int  # the steps of the block; 1 in a loop
    is_first_axis: bool


class _Candidate(NamedTuple):
    """A MatMul whose left factor is, or includes, one step of a sequence."""

    step: _Step
    others: list[Tensor]  # what the step is concatenated with
    rows: range  # of the weights, which meet the step

    def key(self, op: ops.MatMul, precision: Precision) -> Hashable:
        return self.step.sequence, op.b, op.transpose_b, self.rows, precision.applies_to(op.origin)


def hoist_projections(
    computation: Computation, precision: Precision, fixed: Collection[Tensor] = (), counters: Collection[Tensor] = ()
) -> None:
    """Replace the products of single steps with slices of the product of their block.

    In a loop's body, `fixed` are the inputs that no step changes, and `counters` those that count steps by one.
    """
    operations = computation.operations()
    invariant = invariant_tensors(operations, fixed) if counters else None
    found = {op: _candidate(op, invariant, counters) for op in operations if isinstance(op, ops.MatMul)}
    candidates = {op: candidate for op, candidate in found.items() if candidate}
    uses = Counter(candidate.key(op, precision) for op, candidate in candidates.items())
    chosen = {
        op: c for op, c in candidates.items() if 2 * uses[c.key(op, precision)] > c.step.length >= 2 - bool(counters)
    }
    projections: dict[Hashable, tuple[Callable[[int], Tensor], Tensor]] = {}

    def rule(op: Operation) -> Replacement:
        # Its inputs may have been replaced since it was chosen.
        if op not in chosen or not isinstance(op, ops.MatMul) or not (now := _candidate(op, invariant, counters)):
            return None
        step, others, rows = now
        if (key := now.key(op, precision)) not in projections:
            weights = ops.Transpose(op.b, [1, 0]).y if op.transpose_b else op.b
            block = step.block(max(op.b.spec.concrete_shape) * op.b.dtype.itemsize)
            projections[key] = (
                block.cut(ops.BatchMatMulV2(block.steps, weights[rows.start : rows.stop]).output),
                ops.ConcatV2([weights[: rows.start], weights[rows.stop :]], 0).output,
            )
        pick, rest = projections[key]
        if any(part.spec.size is None for part in _columns(op.a)):  # Their rows must agree, but a sum would broadcast.
            computation.effects.append(Check(op))
        if not others:
            return pick(step.number)
        return pick(step.number) + ops.MatMul(ops.ConcatV2(others, 1) if others[1:] else others[0], rest)

    if chosen:
        computation.rewrite(rule, operations)


def _candidate(op: ops.MatMul, invariant: set[Tensor] | None, counters: Collection[Tensor]) -> _Candidate | None:
    if op.transpose_a or op.b.spec.size is None or not dtypes.is_in(op.a.dtype, dtypes.FLOATS):
        return None
    if invariant is not None and op.b not in invariant:
        return None
    parts, depth = _columns(op.a), op.b.spec.concrete_shape[op.transpose_b]
    if parts[1:] and dtypes.is_in(op.a.dtype, dtypes.HALVES):
        return None  # Each part of the sum would be rounded to a half, and might overflow.
    widths = [part.shape[-1] if part.shape else None for part in parts]
    known = sum(width or 0 for width in widths)
    if widths.count(None) > 1 or known > depth:
        return None
    start = 0
    for position, width in enumerate(depth - known if width is None else width for width in widths):
        if step := _step(parts[position], invariant, counters, _MAX_LIFTED):
            return _Candidate(step, parts[:position] + parts[position + 1 :], range(start, start + width))
        start += width
    return None


def _columns(matrix: Tensor) -> list[Tensor]:
    """Return the blocks of columns that a matrix is joined from."""
    parts, pending = [], [matrix]
    while pending:
        op = (tensor := pending.pop()).op
        if isinstance(op, ops.ConcatV2) and op.axis.spec.has_value and op.axis.spec.integers in ((1,), (-1,)):
            pending += reversed(op.values)
        else:
            parts.append(tensor)
    return parts


def _step(tensor: Tensor, invariant: set[Tensor] | None, counters: Collection[Tensor], lifts: int) -> _Step | None:
    op = tensor.op
    if isinstance(op, Elementwise) and op.built_in and lifts and all(t.dtype == tensor.dtype for t in op.input_tensors):
        steps = [_step(operand, invariant, counters, lifts - 1) for operand in op.input_tensors]
        return _lifted(op, steps, invariant)
    if invariant is None:
        try:
            return _unrolled(tensor)
        except NotKnown:
            return None
    if isinstance(op, Item) and op.rows in invariant and op.index in counters:
        return _Step(op, partial(_block_in_loop, op, op.rows, op.index, 0), 0, 1, True)
    if type(op) is ops.GatherV2 and op.params in invariant and index_as_given(op.indices) in counters:
        return _gathered(op)
    return None


def _gathered(op: ops.GatherV2) -> _Step | None:
    if len(op.params.shape or ()) != 3 or op.indices.shape != () or not op.axis.spec.has_value:
        return None
    axis = op.axis.spec.integer("axis") % 3
    return None if axis == 2 else _Step(op, partial(_block_in_loop, op, op.params, op.indices, axis), 0, 1, not axis)


def _block_in_loop(read: Operation, sequence: Tensor, index: Tensor, axis: int, row_bytes: int) -> _Block:
    found = SequenceBlock(sequence, index, axis=axis, row_bytes=row_bytes)
    found.origin = read.origin

    def cut(projected: Tensor) -> Callable[[int], Tensor]:
        step = ops.GatherV2(projected, found.offset, axis) if axis else Item(projected, found.offset)
        return lambda _: step.as_tensor()

    return _Block(found.block, cut)


def _lifted(op: Operation, steps: list[_Step | None], invariant: set[Tensor] | None) -> _Step | None:
    """An elementwise op on one step, such as a dropout mask, can be applied to the whole sequence."""
    if steps.count(None) != len(steps) - 1:
        return None
    step, operands = next(filter(None, steps)), list(zip(op.input_tensors, steps, strict=True))
    for operand in (operand for operand, found in operands if not found):
        broadcasts_alike = operand.shape is not None and len(operand.shape) <= 1 + step.is_first_axis
        if not broadcasts_alike or (invariant is not None and operand not in invariant):
            return None
    if any(found and (operand.shape is None or len(operand.shape) != 2) for operand, found in operands):
        return None

    def block(row_bytes: int) -> _Block:
        steps, cut = step.block(row_bytes)
        inputs = [steps if found else operand for operand, found in operands]
        return _Block(op.copy(op.graph, op.graph.unique_name(op.type), inputs, ()).as_tensor(), cut)

    sequence = op.type, *op.attrs.values(), *(step.sequence if found else operand for operand, found in operands)
    return step._replace(sequence=sequence, block=block)


def _unrolled(tensor: Tensor) -> _Step | None:
    """Recognise a piece of a tensor that is cut along any axis but the last."""
    op, index = tensor.op, tensor.index
    if isinstance(op, ops.Unpack) and op.value.spec.rank == 3 and op.axis % 3 != 2:
        return _indexed(op.value, op.axis % 3, index, op.num)
    if isinstance(op, ops.Split) and op.value.spec.rank == 2 and op.axis.spec.integers in ((0,), (-2,)):
        return _split(op, index)
    if isinstance(op, ops.StridedSlice) and op.input.spec.rank == 3:
        key = op.key(3, *(bound.spec.integers for bound in (op.begin, op.end, op.strides)))
        for axis, length in enumerate(op.input.spec.dims[:2]):
            if length and isinstance(key[axis], int) and key[:axis] + key[axis + 1 :] in _WHOLE_AXES:
                return _indexed(op.input, axis, key[axis] % length, length)
    return None


_WHOLE_AXES = [
    [first, second] for first in (slice(None), slice(None, None, 1)) for second in (slice(None), slice(None, None, 1))
]


def _neighbours(index: int, length: int) -> range:
    """Return the unrolled steps that share a block with one."""
    blocks = -(-length // BLOCK_STEPS)
    span = -(-length // blocks)
    return range(length)[index - index % span :][:span]


def _indexed(whole: Tensor, axis: int, index: int, length: int) -> _Step:
    steps = _neighbours(index, length)

    def cut(projected: Tensor) -> Callable[[int], Tensor]:
        return cache(lambda number: projected[:, number] if axis else projected[number])

    def block(row_bytes: int) -> _Block:
        key = (*[slice(None)] * axis, slice(steps.start, steps.stop))
        return _Block(whole if len(steps) == length else whole[key], cut)

    return _Step((whole, axis, steps), block, index - steps.start, len(steps), not axis)


def _split(op: ops.Split, index: int) -> _Step:
    steps = _neighbours(index, op.num_split)

    def cut(projected: Tensor) -> Callable[[int], Tensor]:
        return ops.Split(op.axis, projected, num_split=len(steps)).output.__getitem__

    def block(row_bytes: int) -> _Block:
        is_whole = len(steps) == op.num_split
        return _Block(op.value if is_whole else ops.ConcatV2(op.output[steps.start : steps.stop], 0).output, cut)

    return _Step((op, steps), block, index - steps.start, len(steps), False)


def split_blocks(body: Computation, fixed: Collection[Tensor]) -> dict[SequenceBlock, Computation]:
    """Return each block of a loop's body with the work that changes only with it, given the fixed inputs."""
    operations, invariant = body.operations(), set(fixed)
    blocks = {op.block: op for op in operations if isinstance(op, SequenceBlock)}
    owners: dict[Operation, SequenceBlock] = {op: op for op in blocks.values()}
    for op in operations if blocks else ():
        found = {blocks.get(t) for t in op.input_tensors if t not in invariant and not isinstance(t.op, ops.Const)}
        if len(found) == 1 and (block := found.pop()) and not op.stateful:
            owners[op] = block
            blocks.update(dict.fromkeys(op.output_tensors, block))
    read = dict.fromkeys([*(t for op in operations if op not in owners for t in op.input_tensors), *body.outputs])
    return {
        block: Computation(
            body.graph,
            [*fixed, *block.input_tensors],
            [block.bounds, *(tensor for tensor in read if blocks.get(tensor) is block)],
            [op for op, owner in owners.items() if owner is block and isinstance(op, Check)],
        )
        for block in dict.fromkeys(owners.values())
    }
