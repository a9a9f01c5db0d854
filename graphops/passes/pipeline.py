"""Every pass over a pruned computation, in the order they are applied.

The runtime calls these functions in turn. They see the device only as a description, and call no kernel.

1. `optimize` makes state explicit, simplifies the graph, and lowers it to the ops that the device has kernels for.
2. Constant folding comes in two halves (see `constant_folding`), between which the runtime evaluates the constants.
3. `partition` splits off the hoisted invariants and the in-place updates, and fuses.
4. `schedule` decides where and when each node runs.

Loop bodies and branches go through the same passes as the computation around them.
A new pass is a function of a Computation, and one more `run_pass` line here.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from graphops.internal_ops.computation import Computation, Replacement
from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.passes.constant_folding import fold_known_values
from graphops.passes.control_flow.lowering import lower_control_flow
from graphops.passes.control_flow.scopes import LoweringContext, LoweringScope
from graphops.passes.cse import eliminate_common_subexpressions
from graphops.passes.device import DeviceDescription
from graphops.passes.expand import expand, outline_checked_weights
from graphops.passes.explicit_state import StateUse, make_state_explicit
from graphops.passes.in_place import InPlaceUpdates, split_in_place_updates
from graphops.passes.indexing import gather_at_indices
from graphops.passes.invariants import drop_unread, hoist_invariants, invariant_tensors, stays_invariant
from graphops.passes.precision import FLOAT32, Precision, trains
from graphops.passes.projections import hoist_projections
from graphops.passes.row_pruning import prune_rows
from graphops.passes.simplify import simplify
from graphops.passes.staging import Placement, Places, arrange, assign_places
from graphops.passes.verifier import run_pass
from ops_registry import Operation, Tensor


def optimize(
    computation: Computation, device: DeviceDescription, readable: Collection[str], precision: Precision = FLOAT32
) -> StateUse:
    """Rewrite a pruned computation in place, and return the variables and random streams that it uses.

    `readable` names the variables that are sure to have a value.
    """
    return _rewrite(computation, device, readable, precision, _simplify, _lower)


def lower_only(computation: Computation, device: DeviceDescription) -> StateUse:
    """Do no more than it takes to run a pruned computation. With `optimize=False`, only `schedule` follows."""
    return _rewrite(
        computation, device, (), FLOAT32, _expand, lambda scope: run_pass(expand, scope.computation, device.lower)
    )


def _rewrite(
    computation: Computation,
    device: DeviceDescription,
    readable: Collection[str],
    precision: Precision,
    simplify: Callable[[LoweringScope], None],
    lower: Callable[[LoweringScope], None],
) -> StateUse:
    if precision.name != "float32" and trains(list(computation.graph)):
        precision = FLOAT32
    state = run_pass(make_state_explicit, computation)
    context = LoweringContext(device, state.written, readable, simplify, lower, simplify is _simplify, precision)
    simplify(scope := LoweringScope(computation, state, set(), 0, context))
    lower(scope)
    return state


def _expand(scope: LoweringScope) -> None:
    run_pass(expand, scope.computation, scope.context.device.expand)
    run_pass(lower_control_flow, scope.computation, scope)


def _simplify(scope: LoweringScope) -> None:
    """Apply the passes that suit any device."""
    computation, device = scope.computation, scope.context.device
    run_pass(expand, computation, device.expand)
    _clean_up(computation)
    if run_pass(lower_control_flow, computation, scope):
        run_pass(expand, computation, device.expand)
        _clean_up(computation)
    if scope.depth and run_pass(gather_at_indices, computation):
        _clean_up(computation)
    run_pass(simplify, computation, scope.invariant.intersection(computation.inputs), device.attends_in_place)
    run_pass(prune_rows, computation)
    run_pass(hoist_projections, computation, scope.context.precision)


def _lower(scope: LoweringScope) -> None:
    computation, device, precision = scope.computation, scope.context.device, scope.context.precision
    invariant = scope.invariant.intersection(computation.inputs)

    def in_integers_if_asked(op: Operation) -> Replacement:
        invariant.update(op.output_tensors if stays_invariant(op, invariant) else ())
        quantized = (
            device.quantize(op, precision.name, invariant.__contains__) if precision.applies_to(op.origin) else None
        )
        return device.lower(op) if quantized is None else quantized

    run_pass(expand, computation, device.lower if precision.name == "float32" else in_integers_if_asked)
    run_pass(outline_checked_weights, computation)
    _clean_up(computation)


def _clean_up(computation: Computation) -> None:
    run_pass(fold_known_values, computation)
    run_pass(eliminate_common_subexpressions, computation)


def partition(
    body: Computation, device: DeviceDescription, invariant: Sequence[Tensor], next_values: Mapping[Tensor, Tensor]
) -> tuple[Computation, InPlaceUpdates | None]:
    """Split off what runs before `body` and what runs after it, and fuse. Return those two.

    The first is the work on the `invariant` inputs alone. The second overwrites as many as it can of the variables
    in `next_values`, which maps the input for each to the output that is its new value.
    """
    hoisted = run_pass(hoist_invariants, body, invariant)
    run_pass(drop_unread, body, invariant)
    updates = run_pass(split_in_place_updates, body, next_values, device.has_kernel)
    if updates:
        _fuse(updates.computation, device, _on_tape(updates.places()))
    _fuse_all(body, device)
    return hoisted, updates


def _fuse(computation: Computation, device: DeviceDescription, nodes: Sequence[Operation]) -> None:
    fusible = set(filter(device.may_fuse, nodes))
    for fusion in device.fusions if fusible else ():
        run_pass(fusion, computation, fusible)


def _fuse_all(computation: Computation, device: DeviceDescription, fixed: Sequence[Tensor] | None = None) -> None:
    """Fuse a computation and its subgraphs. A loop's work on its `fixed` inputs is not fused with what it repeats."""
    operations = computation.operations()
    invariant = set() if fixed is None else invariant_tensors(operations, fixed)
    nodes = _on_tape(assign_places(operations, device))
    _fuse(computation, device, [op for op in nodes if invariant.isdisjoint(op.output_tensors)])
    _fuse(computation, device, [op for op in nodes if not invariant.isdisjoint(op.output_tensors)])
    for op in (op for op in operations if isinstance(op, LoweredControlFlow)):
        for name, subgraph in op.subgraphs.items():
            _fuse_all(subgraph, device, op.fixed_inputs(name) if name == "body" else None)


def _on_tape(places: Places) -> list[Operation]:
    return [op for op, place in places.items() if place is Placement.TAPE]


def schedule(computation: Computation, device: DeviceDescription, apart: Collection[Operation] = ()) -> list[Places]:
    """Cut a computation into stages, and return the nodes of each in the order they run.

    The nodes that are `apart` are left to the program, even if they could go on a tape.
    """
    places = assign_places(computation.operations(), device)
    return arrange(computation, places | {op: Placement.CONTROL for op in apart if op in places})
