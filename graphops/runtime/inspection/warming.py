"""Compiling every kernel that a plan may need, without running it."""

from copy import copy

from graphops.cpu.compiler.loader import finish_compiling
from graphops.internal_ops.control_flow import DeferredError
from graphops.runtime.planning.plan import Plan
from graphops.steps.ir import Host, Run, all_steps
from ops_registry import GraphOpsError


def compile_all(plan: Plan) -> list[GraphOpsError]:
    """Wait for the kernels that planning has asked for, and return the errors of the subgraphs that could never run."""
    finish_compiling()
    steps = (step for _, program in plan.programs for step in all_steps(program.code.steps))
    operations = (op for step in steps if isinstance(step, Run | Host) for op in step.segment.operations)
    return [copy(op.error) for op in operations if isinstance(op, DeferredError)]
