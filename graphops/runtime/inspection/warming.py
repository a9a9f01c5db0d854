"""Loading every kernel that a plan may need, without running it."""

from graphops.runtime.inspection import anatomy
from graphops.runtime.plan import Plan
from ops_registry import GraphOpsError


def plan_functions(plan: Plan) -> list[GraphOpsError]:
    """Plan every branch and loop body, however deep, and return the errors of those that could never run."""
    pending, errors = [plan], []
    while pending:
        for control in anatomy.controls(pending.pop()).values():
            for function in anatomy.functions(control).values():
                try:
                    pending.append(anatomy.plan_of(control, function))
                except GraphOpsError as error:
                    errors.append(error)
    return errors
