"""Access to the internals of a plan. No other module of this package knows how they are stored."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cache, partial
from typing import Any, TypeAlias

from graphops.internal_ops.control_flow import DeferredError, LoweredControlFlow
from graphops.runtime.context import Runner
from graphops.runtime.loops.host_control import ControlRunner
from graphops.runtime.planning.plan import Plan
from graphops.runtime.planning.region import Region
from graphops.runtime.planning.segments import ControlFlowSegment, PythonSegment, RunnableSegment
from ops_registry import GraphOpsError, Operation
from ops_registry.core.function import Function

_Wrap: TypeAlias = Callable[[Operation, Runner], Runner]


def phases(plan: Plan) -> dict[str, list[RunnableSegment]]:
    """Return the segments of the "hoisted" invariants, the "body" and the in-place "updates", in the order they run."""
    return {
        "hoisted": plan._hoisted.segments if plan._hoisted else [],
        "body": plan.body.segments,
        "updates": [plan._overwriter] if plan._overwriter else [],
    }


def has_kernels(region: Region) -> bool:
    return bool(region._binds)


def encloses(outer: Operation, op: Operation) -> bool:
    """Return whether `op` lies directly in a subgraph of `outer`."""
    return isinstance(outer, LoweredControlFlow) and any(
        subgraph.graph is op.graph for subgraph in outer.subgraphs.values()
    )


def wrap_python_nodes(plan: Plan, wrap: _Wrap) -> None:
    """Replace the runner of each node that runs in Python, also in the plans and fallbacks that are yet to be made."""

    def make_plan(*arguments: Any) -> Plan:
        wrap_python_nodes(inner := Plan(*arguments), wrap)
        return inner

    for control in controls(plan).values():
        control._make_plan = make_plan
    _wrap_segments(_segments(plan), wrap)


def _wrap_segments(segments: Iterable[RunnableSegment], wrap: _Wrap) -> None:
    def wrapped_fallback(fallback: Callable[[LoweredControlFlow], Any], op: LoweredControlFlow) -> Any:
        _wrap_segments((run := fallback(op)).__self__.segments, wrap)  # `run` is a Program's method.
        return run

    for segment in segments:
        if isinstance(segment, PythonSegment):
            segment._steps = {op: (wrap(op, runner), finished) for op, (runner, finished) in segment._steps.items()}
        elif isinstance(segment, ControlFlowSegment):
            segment._fallback = cache(partial(wrapped_fallback, segment._fallback))


def make_fallbacks(plan: Plan) -> None:
    """Prepare to step each loop or branch of a tape through Python, as some shapes may require."""
    for segment in _segments(plan):
        if isinstance(segment, ControlFlowSegment):
            for op in segment.subgraphs:
                segment._fallback(op)


def deferred_errors(plan: Plan) -> list[GraphOpsError]:
    """Return the errors of the subgraphs that could not be planned, which a run that reaches them will raise."""
    regions: list[Region] = [segment for segment in _segments(plan) if isinstance(segment, Region)]
    errors = []
    while regions:
        region = regions.pop()
        errors += [copy(op.error) for op in region.operations if isinstance(op, DeferredError)]
        regions += [inner for subgraphs in region.subgraphs.values() for inner in subgraphs.values()]
    return errors


def controls(plan: Plan) -> dict[Operation, ControlRunner]:
    """Return the loops and branches that step through Python."""
    in_python = (segment for segment in _segments(plan) if isinstance(segment, PythonSegment))
    runners = ((op, runner) for segment in in_python for op, (runner, _) in segment._steps.items())
    unwrapped = ((op, getattr(runner, "__wrapped__", runner)) for op, runner in runners)
    return {op: runner for op, runner in unwrapped if isinstance(runner, ControlRunner)}


def functions(control: ControlRunner) -> dict[str, Function]:
    """Return the functions of a loop or a branch, by the attrs that hold them."""
    found = {}
    for name, value in control._op.attrs.items():
        if isinstance(value, Function):
            found[name] = value
        elif isinstance(value, tuple):
            found |= {f"{name}[{n}]": item for n, item in enumerate(value) if isinstance(item, Function)}
    return found


def existing_plan(control: ControlRunner, function: Function) -> Plan | None:
    return control._plans.get(function)


def plan_of(control: ControlRunner, function: Function) -> Plan:
    """Return a function's plan, making it if the function has not run."""
    return control._plan(function)


def _segments(plan: Plan) -> list[RunnableSegment]:
    return [segment for phase in phases(plan).values() for segment in phase]
