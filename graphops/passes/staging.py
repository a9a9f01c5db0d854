"""Staging: deciding where each node runs, and cutting the computation into segments.

A node runs while a tape is bound for new shapes, or as kernel calls on a tape, or in Python between two tapes. A tape
also ends where a shape depends on data that it computes.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import TypeAlias

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.control_flow import DeferredError, LoweredControlFlow, LoweredIf, LoweredLoop
from graphops.internal_ops.shape_check import Check
from ops_registry import Operation, Tensor, ops
from ops_registry.array.shaping import ShapeArithmetic, ShapeQuery
from ops_registry.core import Spec, dtypes
from ops_registry.core.registry import OP_TYPES
from ops_registry.core.spec import MAX_TRACKED_SIZE
from ops_registry.nn.lstm import SequenceLSTM


class Placement(Enum):
    """Where a node runs."""

    BINDING = auto()  # once for each set of shapes: shape arithmetic, and checks
    TAPE = auto()
    PYTHON = auto()


Places: TypeAlias = dict[Operation, Placement]
"""Nodes in a topological order, each with where it runs."""


def bindable_inputs(computation: Computation) -> list[Tensor]:
    """Return the inputs whose values may join a tape's cache key. With more than scalars, most calls would rebind."""
    return [tensor for tensor in computation.inputs if tensor.spec.size == 1]


def bindable_captures(captures: Iterable[Tensor]) -> list[Tensor]:
    """Return those of a subgraph's captured inputs that could be a size or a shape, and so be known to binding."""

    def could_be_a_size(spec: Spec) -> bool:
        is_small = spec.size is not None and spec.size <= MAX_TRACKED_SIZE
        return spec.size == 1 or (is_small and dtypes.is_in(spec.dtype, dtypes.INDICES))

    return [tensor for tensor in captures if could_be_a_size(tensor.spec)]


def assign_places(
    operations: Sequence[Operation],
    keys: Collection[Tensor],
    has_kernel: Callable[[Operation], bool],
    folded: Collection[Tensor] = (),
) -> Places:
    """Return the place of each node but the constants; `operations` are in topological order.

    `keys` are the inputs that are so small that a tape may be bound for each value of theirs. The tensors that will
    be `folded` count as constants already, and their nodes are not among `operations`.
    """
    places = {op: _usual_place(op, has_kernel, folded) for op in operations if not isinstance(op, ops.Const)}
    knowable, free = _knowable(operations, places, [*keys, *folded]), _knowable(operations, places, folded)
    wanted: set[Tensor] = set()
    for op in reversed(places):
        if any(tensor in wanted and tensor in knowable for tensor in op.output_tensors):
            places[op] = Placement.BINDING
        wanted.update(values_needed(op, places[op]), free.intersection(_conditions(op)))
    return places


def _usual_place(op: Operation, has_kernel: Callable[[Operation], bool], folded: Collection[Tensor]) -> Placement:
    if isinstance(op, ShapeQuery | ShapeArithmetic | Check | DeferredError):
        return Placement.BINDING
    tensors = (*op.input_tensors, *op.output_tensors)
    if isinstance(op, ops.Assert):  # Its constant texts are needed only for the error.
        tensors = tuple(tensor for tensor in tensors if not (isinstance(tensor.op, ops.Const) or tensor in folded))
    is_native = isinstance(op, LoweredControlFlow) or has_kernel(op)
    return Placement.TAPE if is_native and not any(tensor.dtype.hasobject for tensor in tensors) else Placement.PYTHON


def _knowable(
    operations: Sequence[Operation], places: Mapping[Operation, Placement], keys: Collection[Tensor]
) -> set[Tensor]:
    """Return the tensors whose values binding could compute, given those of `keys`."""
    knowable = set(keys)
    for op in operations:
        computable = places.get(op) is Placement.TAPE and op.type in OP_TYPES and knowable.issuperset(op.input_tensors)
        if computable or isinstance(op, ops.Const | ShapeQuery | ShapeArithmetic):
            knowable.update(op.output_tensors)
    return knowable


def _conditions(op: Operation) -> Sequence[Tensor]:
    """Return the inputs whose values, if binding knows them, keep steps off the tape."""
    if isinstance(op, LoweredIf):
        return op.conditions(op.input_tensors)
    return [op.condition] if isinstance(op, ops.Assert) else ()


def values_needed(op: Operation, place: Placement) -> Iterator[Tensor]:
    """Yield the inputs whose values, and not just shapes, must be known to bind `op`."""
    if place is Placement.PYTHON or isinstance(op, ShapeQuery):
        return
    if isinstance(op, LoweredControlFlow):
        yield from (op.input_tensors[position] for position in op.shape_determining)
        return
    rule = op.checked if isinstance(op, Check) else op
    computed_now = place is Placement.BINDING and rule is op
    for port, tensor in zip(rule.schema.each_input(rule.attrs), op.input_tensors, strict=True):
        if port.static or computed_now:
            yield tensor


def shape_determining(places: Mapping[Operation, Placement], inputs: Iterable[Tensor]) -> set[Tensor]:
    """Return the `inputs` whose values decide the shapes of some nodes."""
    return {tensor for op, place in places.items() for tensor in values_needed(op, place)}.intersection(inputs)


def assign_stages(
    places: Mapping[Operation, Placement], before: Mapping[Operation, Sequence[Operation]]
) -> dict[Operation, int]:
    """Return the earliest stage of each node: even stages are tapes and odd ones are Python.

    `before` gives, for a stateful node, those that must precede it.
    """
    stages: dict[Operation, int] = {}
    for op, place in places.items():
        earliest = [stages.get(tensor.op, 0) for tensor in op.input_tensors]
        earliest += [stages[t.op] + 1 for t in values_needed(op, place) if places.get(t.op) is Placement.TAPE]
        stage = max([*earliest, *map(stages.__getitem__, before.get(op, ()))], default=0)
        stages[op] = stage + (stage % 2 != (place is Placement.PYTHON))
    return stages


def is_sequential(op: Operation) -> bool:
    """Return whether a node takes many small steps, so that threads do better to run several such nodes at once."""
    return isinstance(op, LoweredLoop | SequenceLSTM)


def side_by_side(operations: Iterable[Operation]) -> list[list[Operation]]:
    """Group neighbours that are sequential, and do not need each other."""
    groups: list[list[Operation]] = []
    for op in operations:
        is_alike = groups and is_sequential(op) and is_sequential(groups[-1][0])
        if is_alike and {tensor.op for tensor in op.input_tensors}.isdisjoint(groups[-1]):
            groups[-1].append(op)
        else:
            groups.append([op])
    return groups


def arrange(computation: Computation, places: Mapping[Operation, Placement]) -> list[Places]:
    """Return the nodes of each segment, in the order they run, with their places."""
    from graphops.passes.scheduling import order_nodes  # networkx is slow to import, and only planning needs it.

    before = _effect_order(computation.effects, places)
    stages = assign_stages(places, before)
    order = order_nodes({op: (stages[op], wave) for op, wave in _waves(places, before).items()}, before)
    return [{op: places[op] for op in group} for _, group in groupby(order, stages.get)]


def _effect_order(
    effects: Sequence[Operation], places: Mapping[Operation, Placement]
) -> dict[Operation, list[Operation]]:
    """Return, for each stateful node, those that must run before it.

    They keep their order. But the only effect of a loop on a tape is to fail, so only nodes in Python wait for one.
    """
    before: dict[Operation, list[Operation]] = {}
    last: list[Operation] = []
    loops: list[Operation] = []
    for op in (op for op in effects if op.stateful):
        if places[op] is Placement.PYTHON:
            before[op], last, loops = last + loops, [op], []
        elif isinstance(op, LoweredLoop):
            before[op] = last
            loops.append(op)
        else:
            before[op], last = last, [op]
    return before


def _waves(
    places: Mapping[Operation, Placement], before: Mapping[Operation, Sequence[Operation]]
) -> dict[Operation, int]:
    """Return a number by which to sort the nodes of a stage, so that independent sequential nodes become neighbours.

    Those get the odd numbers, and can then run side by side.
    """
    waves: dict[Operation, int] = {}
    for op in places:
        sources = [*(tensor.op for tensor in op.input_tensors), *before.get(op, ())]
        wave = max((waves[source] + waves[source] % 2 for source in sources if source in waves), default=0)
        waves[op] = wave + is_sequential(op)
    has_company = len({wave for wave in waves.values() if wave % 2}) < sum(wave % 2 for wave in waves.values())
    return waves if has_company else dict.fromkeys(places, 0)
