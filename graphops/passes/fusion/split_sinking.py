"""Split sinking: splitting the operands of an elementwise op instead of its result.

The gates of a recurrent cell are slices of one sum. Computed slice by slice, that sum has the shape of the arithmetic
that follows it, and can be fused with it.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from graphops.internal_ops.computation import Computation, Replacement
from graphops.internal_ops.fusion.fusible import is_pointwise
from graphops.internal_ops.fusion.slices import WHOLE, StaticSlice, StaticSlicing, along, windows_of
from graphops.passes.expand import values_read
from ops_registry import Operation, Tensor
from ops_registry.core import shapes

_MAX_SECTIONS = 8


class _Section(NamedTuple):
    """A contiguous range along one axis of a tensor."""

    axis: int  # counted from the end, as broadcasting does
    start: int
    stop: int


def split_operands(computation: Computation, on_tape: Collection[Operation]) -> list[Operation]:
    """Rewrite each elementwise op of which only slices are read, and return the new nodes."""
    operations, given = computation.operations(), set(computation.inputs)
    ours = [op for op in operations if op in on_tape and given.isdisjoint(op.output_tensors)]
    cutters = {op: found for op in ours if (found := _sections_taken(op))}
    sections = _choose(computation, operations, set(ours), cutters) if cutters else {}
    if not sections:
        return []
    pieces: dict[tuple[Tensor, _Section], Tensor] = {}
    added: list[Operation] = []

    def piece(tensor: Tensor, section: _Section) -> Tensor:
        if _size(tensor, section.axis) == 1:
            return tensor
        if (tensor, section) not in pieces:
            dims = tensor.spec.dims
            window = along(len(dims), section.axis, (section.start, section.stop, None))
            shape = shapes.with_size(dims, section.axis % len(dims), section.stop - section.start)
            added.append(StaticSlicing(tensor, window, shape))
            pieces[tensor, section] = added[-1].as_tensor()
        return pieces[tensor, section]

    def rule(op: Operation) -> Replacement:
        for section in sections.get(op, ()):
            inputs = [piece(tensor, section) for tensor in op.input_tensors]
            added.append(copy := op.copy(op.graph, f"{op.name}:{section.start}", inputs, ()))
            pieces[op.as_tensor(), section] = copy.as_tensor()
        if op in cutters and cutters[op][0].op in sections:
            source, taken = cutters[op]
            return [pieces[source, section] for section in taken]
        return None

    computation.rewrite(rule, operations)
    return added


def _choose(
    computation: Computation,
    operations: list[Operation],
    ours: set[Operation],
    cutters: dict[Operation, tuple[Tensor, list[_Section]]],
) -> dict[Operation, list[_Section]]:
    """Return the nodes to compute slice by slice, each with its slices."""
    whole, chosen = set(computation.outputs), {}
    wanted: dict[Tensor, set[_Section]] = defaultdict(set)
    for op in reversed(operations):
        if op in cutters:
            wanted[cutters[op][0]].update(cutters[op][1])
            continue
        may_be_cut = op in ours and is_pointwise(op) and op.as_tensor() not in whole
        sections = sorted(wanted.get(op.as_tensor(), ())) if may_be_cut else []
        if not _can_cut(op, sections):
            whole.update(values_read(op))
            continue
        chosen[op] = sections
        for tensor in op.input_tensors:
            if _size(tensor, sections[0].axis) == 1:
                whole.add(tensor)
            else:
                wanted[tensor].update(sections)
    return chosen


def _can_cut(op: Operation, sections: list[_Section]) -> bool:
    """No element may be computed twice, and it must be known which operands broadcast along the axis."""
    return (
        0 < len(sections) <= _MAX_SECTIONS
        and all(a.axis == b.axis and a.stop <= b.start for a, b in pairwise(sections))
        and all(tensor.shape is not None and _size(tensor, sections[0].axis) for tensor in op.input_tensors)
    )


def _size(tensor: Tensor, axis: int) -> int | None:
    return tensor.spec.dims[axis] if -axis <= tensor.spec.rank else 1


def _sections_taken(op: Operation) -> tuple[Tensor, list[_Section]] | None:
    if not (found := windows_of(op)):
        return None
    sections = [section for window in found[1] if (section := _as_section(window))]
    if len(sections) == len(found[1]) and all(_size(found[0], section.axis) for section in sections):
        return found[0], sections
    return None


def _as_section(window: StaticSlice) -> _Section | None:
    """Return the range that a slice takes, unless it is one element wide: gathering that costs more than it saves."""
    match [(axis, entry) for axis, entry in enumerate(window.key, -len(window.key)) if entry != WHOLE]:
        case [(axis, (int(start), int(stop), None))] if stop - start > 1:
            return _Section(axis, start, stop)
    return None
