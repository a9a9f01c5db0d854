"""Lowering a While to a LoweredLoop."""

from graphops.internal_ops.control_flow import LoweredLoop
from graphops.internal_ops.functional_control import FunctionalControlFlow
from graphops.passes.control_flow.scopes import LoweringScope, SubgraphBuilder, as_flag, written_by
from graphops.passes.projections import hoist_projections
from graphops.passes.verifier import run_pass
from ops_registry import Tensor, ops
from ops_registry.control.functional import Loop
from ops_registry.core import Spec, dtypes, shapes

_SHAPED_DEPTH = 8  # Finding a loop's shapes may rewrite its body twice, so that could take very long for deeper ones.


def lower_loop(control: FunctionalControlFlow, scope: LoweringScope) -> tuple[LoweredLoop, list[Tensor]]:
    """Return the node, and what replaces each output of `control`."""
    op = control.op
    assert isinstance(op, Loop)
    body, specs = _body_with_stable_specs(control, op, scope)
    test = SubgraphBuilder(scope, control, op.cond, specs)
    variables, tested = written_by([body, test], control), written_by([test], control)

    def carried(inner: SubgraphBuilder) -> list[Tensor]:
        return [*(inner.arguments[position] for position in specs), *map(inner.scope.variable, variables)]

    following, changed = body.values_of(variables), test.values_of(tested)
    body.computation.outputs += following
    with test.computation.building(op.origin):
        test.computation.outputs = [as_flag(test.computation.outputs[0]), *changed]
    if scope.context.is_optimizing:
        counters = {old for old, new in zip(carried(body), body.computation.outputs, strict=True) if _is_next(new, old)}
        run_pass(hoist_projections, body.computation, set(body.computation.inputs).difference(carried(body)), counters)

    initial = [*(control.arguments[position] for position in specs), *(scope.value_at(control, h) for h in variables)]
    results = [Spec(tensor.dtype, tensor.shape) for tensor in carried(body)]
    subgraphs = {"test": test.finish(carried(test)), "body": body.finish(carried(body))}
    positions = [len(specs) + variables.index(handle) for handle in tested]
    node = LoweredLoop(scope.computation.graph, op.origin, initial, subgraphs, results, positions)
    return node, scope.results_of(control, node, variables)


def _body_with_stable_specs(
    control: FunctionalControlFlow, op: Loop, scope: LoweringScope
) -> tuple[SubgraphBuilder, dict[int, Spec]]:
    """Assume the first values' shapes, and forget each size that a step might change."""
    first = {position: control.arguments[position] for position in control.computed}
    specs = {p: Spec(t.dtype, t.shape if scope.depth < _SHAPED_DEPTH else None) for p, t in first.items()}
    while True:
        body = SubgraphBuilder(scope, control, op.body, specs)
        results = zip(specs.items(), body.computation.outputs, strict=False)
        relaxed = {p: Spec(spec.dtype, shapes.covering(spec.shape, result.shape)) for (p, spec), result in results}
        if all(relaxed[position].shape == spec.shape for position, spec in specs.items()):
            return body, specs
        specs = relaxed


def _is_next(value: Tensor, base: Tensor) -> bool:
    """Return whether an integer is `base` plus or minus one."""
    if not isinstance(value.op, ops.Add | ops.AddV2 | ops.Sub) or not dtypes.is_in(value.dtype, dtypes.INDICES):
        return False
    return value.op.x is base and value.op.y.spec.has_value and bool((abs(value.op.y.spec.array) == 1).all())
