"""Loading a model that is only to be checked, which must not cost a compilation."""

import os
from collections.abc import Iterable
from dataclasses import replace

from graphops.cpu.device import Cpu
from graphops.debugging.interpreting import Interpreter, can_interpret, has_reference
from graphops.internal_ops.computation import Computation, Replacement
from graphops.models.loading import restore
from graphops.models.model import Model
from graphops.models.stored import StoredModel
from graphops.runtime.context import Planning
from graphops.runtime.execution.program import Program
from graphops.runtime.planning.building import build_program
from ops_registry import Operation


class _References(Cpu):
    """A CPU that runs ops on their NumPy references where it can, so that nothing is compiled."""

    def has_kernel(self, op: Operation) -> bool:
        return not has_reference(op) and super().has_kernel(op)

    def expand(self, op: Operation) -> Replacement:
        return None if has_reference(op) else super().expand(op)

    def lower(self, op: Operation) -> Replacement:
        return None if has_reference(op) else super().lower(op)


def _build(computation: Computation, planning: Planning, **options: int) -> Interpreter | Program:
    return Interpreter(computation) if can_interpret(computation) else build_program(computation, planning, **options)


def load_dry(
    path: str | os.PathLike[str], tags: Iterable[str] | None = None, checkpoint: str | os.PathLike[str] | None = None
) -> Model:
    """As `graphops.load`, but the ops that restore variables and fill tables run in NumPy."""
    stored = StoredModel(path, tags)
    model = stored.unrestored()
    session, planning = model.session, model.session.planning
    session.planning = replace(planning, device=_References(), optimize=False, build=_build)
    restore(session, stored, checkpoint)
    session.planning = planning
    return model
