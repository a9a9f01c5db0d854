"""The pass that lowers loops and branches."""

from graphops.internal_ops.computation import Computation, Replacement
from graphops.internal_ops.functional_control import FunctionalControlFlow
from graphops.passes.control_flow.branches import lower_branches
from graphops.passes.control_flow.containers import Containers, ensured
from graphops.passes.control_flow.loops import lower_loop
from graphops.passes.control_flow.scopes import LoweringScope
from graphops.passes.invariants import invariant_tensors
from ops_registry import Operation, Tensor, ops
from ops_registry.control.functional import FunctionOp, Loop
from ops_registry.core import Spec, dtypes, shapes
from ops_registry.core.function import nested_operations
from ops_registry.state.variables import VariableOp

_WORTH_A_PASS = FunctionalControlFlow | ops.TensorListFromTensor | ops.TensorArrayScatterV3


def lower_control_flow(computation: Computation, scope: LoweringScope) -> bool:
    """Lower each loop and branch, and each read of a dense container. Return whether there may have been any.

    That tells more about shapes than the graph did, so the nodes that follow are inferred anew.
    """
    operations = computation.operations()
    if not scope.contents and not any(isinstance(op, _WORTH_A_PASS) for op in operations):
        return False
    scope.invariant = invariant_tensors(operations, scope.invariant)
    containers, has_changed = Containers(computation, scope.contents), False

    def rule(op: Operation) -> Replacement:
        nonlocal has_changed
        if has_changed and op.input_tensors and op.output_tensors:
            _refine_specs(op)
        if isinstance(op, FunctionalControlFlow):
            replacement: Replacement = _lowered(op, scope)
        else:
            replacement = containers.replace(op) if scope.context.is_optimizing else None
        has_changed |= replacement is not None
        return replacement

    computation.rewrite(rule, operations)
    containers.drop_retired()
    return True


def _lowered(control: FunctionalControlFlow, scope: LoweringScope) -> list[Tensor]:
    node, results = (lower_loop if isinstance(control.op, Loop) else lower_branches)(control, scope)
    scope.computation.effects = [node if op is control else op for op in scope.computation.effects]
    pairs = zip(results, control.output_tensors, strict=True)
    return [new if dtypes.is_opaque(new.dtype) else ensured(new, old.shape) for new, old in pairs]


def variables_within_reach(computation: Computation) -> list[VariableOp]:
    """Return the variables that the loops and branches of a pruned computation might use.

    One that a function declares without a `shared_name` is left out: it has no name until that function is copied.
    """
    operations = list(computation.graph)
    if not (control_flow := [op for op in operations if isinstance(op, FunctionOp)]):
        return []
    inner = [op for op in nested_operations(control_flow) if isinstance(op, VariableOp) and op.shared_name]
    return [*(op for op in operations if isinstance(op, VariableOp)), *inner]


def _refine_specs(op: Operation) -> None:
    """Infer a node's outputs again, and keep all that is known of them, from before or now."""
    for tensor, new in zip(op.output_tensors, op._output_specs(), strict=True):
        old = tensor.spec
        shape = shapes.merge("", old.shape, new.shape) if shapes.compatible(old.shape, new.shape) else new.shape
        tensor.spec = Spec(old.dtype, shape, old.value if new.value is None else new.value, old.content)
