"""Every pass over a pruned computation, in the order they are applied.

The runtime calls these functions in turn. They see the device only as a description, and call no kernel.

1. `optimize` makes state explicit, simplifies the graph, and lowers it to the ops that the device has kernels for.
2. Constant folding comes in two halves (see `constant_folding`), between which the runtime evaluates the constants.
3. `partition` splits off the hoisted invariants and the in-place updates, and fuses.
4. `schedule` decides where and when each node runs.

Loop bodies and branches go through the same passes as the computation around them.
A new pass is a function of a Computation, and one more `run_pass` line here.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.passes.constant_folding import fold_known_values
from graphops.passes.control_flow.lowering import lower_control_flow
from graphops.passes.control_flow.scopes import LoweringContext, LoweringScope
from graphops.passes.cse import eliminate_common_subexpressions
from graphops.passes.device import DeviceDescription
from graphops.passes.expand import expand
from graphops.passes.explicit_state import StateUse, make_state_explicit
from graphops.passes.in_place import InPlaceUpdates, split_in_place_updates
from graphops.passes.indexing import gather_at_indices
from graphops.passes.invariants import hoist_invariants, invariant_tensors
from graphops.passes.projections import hoist_projections
from graphops.passes.simplify import simplify
from graphops.passes.staging import Placement, Places, arrange, assign_places, bindable_captures, bindable_inputs
from graphops.passes.verifier import run_pass
from ops_registry import Operation, Tensor


def optimize(
    computation: Computation,
    device: DeviceDescription,
    invariant: Collection[Tensor],
    readable: Collection[str],
    depth: int,
) -> StateUse:
    """Rewrite a pruned computation in place, and return the variables and random streams that it uses.

    `invariant` are the inputs that seldom change, `readable` names the variables that are sure to have a value, and
    `depth` counts the functions around the computation.
    """
    state = run_pass(make_state_explicit, computation)
    context = LoweringContext(device, state.written, readable, _simplify, _lower)
    _simplify(LoweringScope(computation, state, set(invariant), depth, context))
    _lower(computation, device)
    return state


def lower_only(computation: Computation, device: DeviceDescription) -> StateUse:
    """Do no more than it takes to run a pruned computation. With `optimize=False`, only `schedule` follows."""
    state = run_pass(make_state_explicit, computation)
    run_pass(expand, computation, device.lower)
    return state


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
    run_pass(simplify, computation, scope.invariant.intersection(computation.inputs))
    run_pass(hoist_projections, computation)


def _lower(computation: Computation, device: DeviceDescription) -> None:
    run_pass(expand, computation, device.lower)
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
    updates = run_pass(split_in_place_updates, body, next_values, device.has_kernel)
    if updates:
        _fuse(updates.computation, device, _on_tape(updates.places()))
    _fuse(body, device, _on_tape(assign_places(body.operations(), bindable_inputs(body), device.has_kernel)))
    return hoisted, updates


def _fuse(computation: Computation, device: DeviceDescription, nodes: Sequence[Operation]) -> None:
    fusible = set(filter(device.may_fuse, nodes))
    for fusion in device.fusions if fusible else ():
        run_pass(fusion, computation, fusible)
    for op in nodes:
        if isinstance(op, LoweredControlFlow):
            for name, subgraph in op.subgraphs.items():
                _fuse_subgraph(subgraph, device, op.fixed_inputs(name))


def _fuse_subgraph(subgraph: Computation, device: DeviceDescription, fixed: Sequence[Tensor]) -> None:
    """What a loop computes only once is not fused with what it repeats."""
    operations = subgraph.operations()
    invariant = invariant_tensors(operations, fixed)
    nodes = _on_tape(assign_places(operations, bindable_captures(fixed), device.has_kernel))
    _fuse(subgraph, device, [op for op in nodes if invariant.isdisjoint(op.output_tensors)])
    _fuse(subgraph, device, [op for op in nodes if not invariant.isdisjoint(op.output_tensors)])


def _on_tape(places: Places) -> list[Operation]:
    return [op for op, place in places.items() if place is Placement.TAPE]


def schedule(computation: Computation, device: DeviceDescription, in_python: Iterable[Operation] = ()) -> list[Places]:
    """Cut a computation into segments, and return the nodes of each in the order they run.

    The nodes `in_python` run there even if they could go on a tape.
    """
    places = assign_places(computation.operations(), bindable_inputs(computation), device.has_kernel)
    return arrange(computation, places | {op: Placement.PYTHON for op in in_python if op in places})


def schedule_subgraph(op: LoweredControlFlow, name: str, device: DeviceDescription) -> Places:
    """Return the nodes of a loop's or a branch's subgraph in the order they run. They form one segment."""
    subgraph = op.subgraphs[name]
    places = assign_places(subgraph.operations(), bindable_captures(op.fixed_inputs(name)), device.has_kernel)
    (segment,) = arrange(subgraph, places) or [{}]
    return segment
