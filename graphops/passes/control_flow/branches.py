"""Lowering an If or a Case to a LoweredIf."""

from functools import reduce

import numpy as np

from graphops.internal_ops.control_flow import LoweredIf
from graphops.internal_ops.host_control import HostControlFlow
from graphops.passes.control_flow.containers import ensured
from graphops.passes.control_flow.scopes import LoweringScope, SubgraphBuilder, UnfitError
from ops_registry import Tensor, ops
from ops_registry.core import Spec, shapes


def lower_branches(control: HostControlFlow, scope: LoweringScope) -> tuple[LoweredIf, list[Tensor]]:
    """Return the node, and what replaces each output of `control`."""
    op, selector = control.op, control.input_tensors[0]
    if isinstance(op, ops.Case):
        functions = {f"branch {number}": function for number, function in enumerate(op.branches)}
        conditions = [ops.Equal(ensured(selector, ()), number).z for number in range(len(functions) - 1)]
    elif isinstance(op, ops.If) and selector.dtype == np.bool_:
        functions, conditions = {"then": op.then_branch, "else": op.else_branch}, [selector]
    else:
        raise UnfitError

    branches = {name: SubgraphBuilder(scope, control, function, {}) for name, function in functions.items()}
    names = {name for branch in branches.values() for name in branch.scope.state.written}
    variables = [handle for handle in control.written if handle.variable_name in names]
    count = len(control.computed)
    for branch in branches.values():
        outputs = branch.computation.outputs
        values = {handle.variable_name: branch.scope.variable(handle) for handle in variables}
        values.update(zip(branch.scope.state.written, outputs[count:], strict=True))
        outputs[count:] = values.values()
    specs = [
        Spec(results[0].dtype, reduce(shapes.covering, (tensor.shape for tensor in results)))
        for results in zip(*(branch.computation.outputs for branch in branches.values()), strict=True)
    ]
    subgraphs = {name: branch.finish(()) for name, branch in branches.items()}
    node = LoweredIf(scope.computation.graph, op.origin, conditions, subgraphs, specs)
    updated = dict(zip(variables, node.output_tensors[count:], strict=True))
    updates = [updated[h] if h in updated else scope.value_at(control, h) for h in control.written]
    return node, [*node.output_tensors[:count], *updates]
