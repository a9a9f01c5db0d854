"""Lowering an If or a Case to a LoweredIf."""

from functools import reduce

from graphops.internal_ops.control_flow import LoweredIf
from graphops.internal_ops.functional_control import FunctionalControlFlow
from graphops.passes.control_flow.containers import ensured
from graphops.passes.control_flow.scopes import LoweringScope, SubgraphBuilder, as_flag, written_by
from ops_registry import Tensor, ops
from ops_registry.core import Spec, shapes


def lower_branches(control: FunctionalControlFlow, scope: LoweringScope) -> tuple[LoweredIf, list[Tensor]]:
    """Return the node, and what replaces each output of `control`."""
    op, selector = control.op, control.input_tensors[0]
    if isinstance(op, ops.Case):
        functions = {f"branch {number}": function for number, function in enumerate(op.branches)}
        conditions = [ops.Equal(ensured(selector, ()), number).z for number in range(len(functions) - 1)]
    else:
        assert isinstance(op, ops.If)
        functions, conditions = {"then": op.then_branch, "else": op.else_branch}, [as_flag(selector)]

    branches = {name: SubgraphBuilder(scope, control, function, {}) for name, function in functions.items()}
    variables = written_by(branches.values(), control)
    for branch in branches.values():
        values = branch.values_of(variables)
        branch.computation.outputs += values
    specs = [
        Spec(results[0].dtype, reduce(shapes.covering, (tensor.shape for tensor in results)))
        for results in zip(*(branch.computation.outputs for branch in branches.values()), strict=True)
    ]
    subgraphs = {name: branch.finish(()) for name, branch in branches.items()}
    node = LoweredIf(scope.computation.graph, op.origin, conditions, subgraphs, specs)
    return node, scope.results_of(control, node.output_tensors, variables)
