"""In-place updates: finding the updates that can overwrite their variables, rather than fill new arrays.

They are split off with the arithmetic that leads only to them. None of that can fail, and it runs after everything else
has succeeded, so a run still changes all of its variables or none.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.shape_check import Check
from graphops.passes.staging import Placement, Places
from ops_registry import Operation, Tensor, ops
from ops_registry.array.scattering import TensorScatter
from ops_registry.core import dtypes
from ops_registry.core.scope import Scope, entered
from ops_registry.core.tensor import positions_of
from ops_registry.core.traversal import sources_first
from ops_registry.math.division import Division
from ops_registry.math.elementwise import Elementwise


@dataclass
class InPlaceUpdates:
    """A computation each of whose outputs takes the memory of its input at the same position, which is a variable.

    Every node that reads a variable leads to that variable's update, so it runs first, or else in the same kernel.
    `sources` has the position of each other input among the inputs, and then the outputs, of what it was split from.
    """

    computation: Computation
    sources: list[int]

    @property
    def variables(self) -> list[Tensor]:
        """The inputs that are overwritten."""
        return self.computation.inputs[: len(self.computation.outputs)]

    def places(self) -> Places:
        """Return the nodes in the order they run, all on one tape."""
        operations = [op for op in self.computation.operations() if not isinstance(op, ops.Const)]
        return {op: Placement.BINDING if isinstance(op, Check) else Placement.TAPE for op in operations}


def split_in_place_updates(
    computation: Computation, updates: Mapping[Tensor, Tensor], has_kernel: Callable[[Operation], bool]
) -> InPlaceUpdates | None:
    """Take what can be done in place out of `computation`, given the next value of each variable among its outputs.

    Those values leave its outputs. What the split-off nodes need of it is appended to them.
    """
    if not updates:
        return None
    operations, uses = computation.operations(), Counter(computation.outputs)
    updates = {old: new for old, new in updates.items() if uses[new] == 1 and _could_overwrite(new, old)}
    while True:
        moved = _leading_only_to(updates, operations, uses.keys() - updates.values(), has_kernel)
        readers = _readers(moved)
        unfit = {
            old for old, new in updates.items() if new.op not in moved or not _all_before(readers[old], new.op, moved)
        }
        if not unfit:
            break
        updates = {old: new for old, new in updates.items() if old not in unfit}

    if not updates:
        return None
    chosen = [
        op for op in operations if op in moved or (_is_plain_check(op) and any(t.op in moved for t in op.input_tensors))
    ]
    read = dict.fromkeys(tensor for op in chosen for tensor in op.input_tensors)
    inputs = [tensor for tensor in read if tensor.op not in moved and not isinstance(tensor.op, ops.Const)]
    given, gone = set(computation.inputs), set(chosen)
    computation.effects = [op for op in computation.effects if op not in gone]
    computation.outputs = [tensor for tensor in computation.outputs if tensor.op not in moved]
    computation.outputs += [_trial_read(op) for op in chosen if isinstance(op, TensorScatter)]
    computation.outputs += [tensor for tensor in inputs if tensor not in given]
    others, checks = [tensor for tensor in inputs if tensor not in updates], [op for op in chosen if op not in moved]
    split_off = Computation(computation.graph, [*updates, *others], list(updates.values()), checks)
    return InPlaceUpdates(split_off, positions_of(others, [*computation.inputs, *computation.outputs]))


def _could_overwrite(new: Tensor, old: Tensor) -> bool:
    """Return whether `new` may take the memory of `old`. Only a known shape is checked before that happens."""
    if old.spec.size is None or not dtypes.is_in(old.dtype, dtypes.NUMBERS):
        return False
    if isinstance(new.op, TensorScatter):
        is_only_the_target = [tensor is old for tensor in new.op.input_tensors] == [True, False, False]
        return is_only_the_target and dtypes.is_in(new.op.indices.dtype, dtypes.INDICES)
    return _cannot_fail(new.op)


def _cannot_fail(op: Operation) -> bool:
    on_integers = not all(dtypes.is_in(tensor.dtype, dtypes.INEXACT) for tensor in op.input_tensors)
    checks_values = isinstance(op, Division | ops.Pow) and on_integers
    on_numbers = not any(tensor.dtype.hasobject for tensor in op.input_tensors)
    return isinstance(op, Elementwise) and op.built_in and on_numbers and not checks_values


def _is_plain_check(op: Operation) -> bool:
    return isinstance(op, Check) and not any(port.static for port in op.checked.schema.inputs)


def _leading_only_to(
    updates: Mapping[Tensor, Tensor],
    operations: Sequence[Operation],
    kept: Collection[Tensor],
    has_kernel: Callable[[Operation], bool],
) -> set[Operation]:
    """Return the nodes that cannot fail, and whose results are needed by nothing but `updates`."""
    ends, moved = set(updates.values()), set()
    wanted, staying = set(ends), set(kept)
    for op in reversed(operations):
        outputs = op.output_tensors
        leads_only_there = wanted.intersection(outputs) and staying.isdisjoint(outputs)
        if leads_only_there and (outputs[0] in ends or _cannot_fail(op)) and has_kernel(op):
            moved.add(op)
            wanted.update(op.input_tensors)
            staying.update([op.indices] if isinstance(op, TensorScatter) else [])
        elif not _is_plain_check(op):
            staying.update(op.input_tensors)
    return moved


def _readers(operations: Collection[Operation]) -> dict[Tensor, set[Operation]]:
    readers = defaultdict(set)
    for op in operations:
        for tensor in op.input_tensors:
            readers[tensor].add(op)
    return readers


def _all_before(readers: set[Operation], writer: Operation, among: Collection[Operation]) -> bool:
    return readers.issubset(sources_first([writer], lambda op: [t.op for t in op.input_tensors if t.op in among]))


def _trial_read(scatter: TensorScatter) -> Tensor:
    """Return a gather of the slices that a scatter will write, which refuses a bad index before anything is changed."""
    with entered(Scope(scatter.graph, origin=scatter.origin)):
        return ops.GatherNd(scatter.tensor, scatter.indices).output
