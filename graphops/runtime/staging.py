"""Deciding when each node runs: while binding, on a tape, or in Python between two tapes."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from graphops.rewrite.expand import Check
from ops_registry import Operation, Tensor, ops
from ops_registry.core.registry import OP_TYPES
from ops_registry.shaping import ShapeArithmetic, ShapeQuery


class Where(Enum):
    BINDING = auto()  # once for each set of shapes: shape arithmetic, and checks
    TAPE = auto()
    PYTHON = auto()


def assign_places(
    operations: Sequence[Operation], inputs: Sequence[Tensor], has_kernel: Callable[[Operation], bool]
) -> dict[Operation, Where]:
    """Return the place of each node but the constants; `operations` are in topological order."""
    places = {op: _usual_place(op, has_kernel) for op in operations if not isinstance(op, ops.Const)}

    # A fed scalar can join a tape's key. A larger feed would make nearly every call bind anew.
    knowable = {tensor for tensor in inputs if tensor.spec.size == 1}
    for op in operations:
        computable = places.get(op) is Where.TAPE and op.type in OP_TYPES and knowable.issuperset(op.input_tensors)
        if computable or isinstance(op, ops.Const | ShapeQuery | ShapeArithmetic):
            knowable.update(op.output_tensors)

    wanted: set[Tensor] = set()
    for op in reversed(places):
        if any(tensor in wanted and tensor in knowable for tensor in op.output_tensors):
            places[op] = Where.BINDING
        wanted.update(values_needed(op, places[op]))
    return places


def _usual_place(op: Operation, has_kernel: Callable[[Operation], bool]) -> Where:
    if isinstance(op, ShapeQuery | ShapeArithmetic | Check):
        return Where.BINDING
    holds_objects = any(tensor.dtype.hasobject for tensor in (*op.input_tensors, *op.output_tensors))
    return Where.TAPE if has_kernel(op) and not holds_objects else Where.PYTHON


def values_needed(op: Operation, place: Where) -> Iterator[Tensor]:
    """Yield the inputs whose values, and not just shapes, must be known to bind `op`."""
    if place is Where.PYTHON or isinstance(op, ShapeQuery):
        return
    rule = op.checked if isinstance(op, Check) else op
    computed_now = place is Where.BINDING and rule is op
    for port, tensor in zip(rule.schema.each_input(rule.attrs), op.input_tensors, strict=True):
        if port.static or computed_now:
            yield tensor


def assign_stages(places: dict[Operation, Where], before: dict[Operation, Operation]) -> dict[Operation, int]:
    """Return the earliest stage of each node: even stages are tapes and odd ones are Python.

    `before` gives, for a stateful node, the one that must precede it.
    """
    stages: dict[Operation, int] = {}
    for op, place in places.items():
        earliest = [stages.get(tensor.op, 0) for tensor in op.input_tensors]
        earliest += [stages[t.op] + 1 for t in values_needed(op, place) if places.get(t.op) is Where.TAPE]
        stage = max([*earliest, stages[before[op]] if op in before else 0])
        stages[op] = stage + (stage % 2 != (place is Where.PYTHON))
    return stages
