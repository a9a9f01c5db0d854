"""The parts of a plan. No other module of this package knows how they are stored."""

from collections.abc import Callable, Iterator, Mapping

from graphops.runtime.context import Runner
from graphops.runtime.control import ControlRunner
from graphops.runtime.plan import Plan
from graphops.runtime.segments import PythonSegment, Segment, TapeSegment
from ops_registry import Operation, Tensor
from ops_registry.core.function import Function


def phases(plan: Plan) -> dict[str, list[Segment]]:
    """Return the segments of the "prelude", of the "body" and of the "updates" in place, in the order they run."""
    return {
        "prelude": plan._prelude.segments if plan._prelude else [],
        "body": plan.body.segments,
        "updates": [plan._overwriter] if plan._overwriter else [],
    }


def decisive_inputs(segment: Segment) -> list[Tensor]:
    """Return the inputs whose values, and not just shapes, choose a segment's tape."""
    return [segment.inputs[position] for position in segment._keyed] if isinstance(segment, TapeSegment) else []


def parts(segment: Segment, op: Operation) -> Mapping[str, Segment]:
    """Return the functions of a loop or a branch that is on a tape."""
    found: Mapping[str, Segment] = getattr(segment, "inner", {}).get(op, {})
    return found


def encloses(outer: Operation, op: Operation) -> bool:
    """Return whether `op` lies directly in a function of a loop or a branch that is on a tape."""
    return any(part.graph is op.graph for part in getattr(outer, "parts", {}).values())


def wrap_python_nodes(plan: Plan, wrap: Callable[[Operation, Runner], Runner]) -> None:
    """Replace the runner of each node that runs in Python, also in the plans that its functions are yet to get."""

    def make_plan(*arguments: object) -> Plan:
        inner = Plan(*arguments)  # type: ignore[arg-type]
        wrap_python_nodes(inner, wrap)
        return inner

    for control in controls(plan).values():
        control._make_plan = make_plan
    for segment in _python_segments(plan):
        segment._steps = {op: (wrap(op, runner), finished) for op, (runner, finished) in segment._steps.items()}


def controls(plan: Plan) -> dict[Operation, ControlRunner]:
    """Return the loops and branches that step through Python."""
    runners = ((op, runner) for segment in _python_segments(plan) for op, (runner, _) in segment._steps.items())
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


def _python_segments(plan: Plan) -> Iterator[PythonSegment]:
    return (segment for phase in phases(plan).values() for segment in phase if isinstance(segment, PythonSegment))
