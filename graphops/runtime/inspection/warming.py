"""Compiling every kernel that a plan may need, without running it."""

from graphops.cpu.compiler.loader import finish_compiling
from graphops.runtime.inspection import anatomy
from graphops.runtime.planning.plan import Plan
from graphops.steps.device import Device
from ops_registry import GraphOpsError


def compile_all(plan: Plan, device: Device) -> list[GraphOpsError]:
    """Plan every branch and loop body, however deep, and return the errors of those that could never run."""
    pending, errors = [plan], []
    while pending:
        anatomy.make_fallbacks(plan := pending.pop())
        errors += anatomy.deferred_errors(plan)
        for control in anatomy.controls(plan).values():
            for function in anatomy.functions(control).values():
                try:
                    pending.append(anatomy.plan_of(control, function))
                except GraphOpsError as error:
                    errors.append(error)
    device.prepare()
    finish_compiling()
    return errors
