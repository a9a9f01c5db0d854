"""Loading a model that is only to be checked, which must not cost a compilation."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from graphops.cpu.device import Cpu
from graphops.internal_ops.computation import Computation, Replacement
from graphops.models.loading import restore
from graphops.models.model import Model
from graphops.models.opening import open_model
from graphops.runtime.context import Planning
from graphops.runtime.execution.program import Program
from graphops.runtime.planning.building import build_program
from graphops.runtime.planning.segments import PythonSegment, constant_value
from graphops.runtime.state.values import MissingValue, State
from ops_registry import Operation, ops
from ops_registry.core import Array


class _References(Cpu):
    """A CPU that runs ops on their NumPy references where it can, so that nothing is compiled."""

    def has_kernel(self, op: Operation) -> bool:
        return not _has_reference(op) and super().has_kernel(op)

    def expand(self, op: Operation) -> Replacement:
        return None if _has_reference(op) else super().expand(op)

    def lower(self, op: Operation) -> Replacement:
        return None if _has_reference(op) else super().lower(op)


def _has_reference(op: Operation) -> bool:
    return type(op).reference is not Operation.reference


class _InPython(PythonSegment):
    """Stands in for the program of nodes that all have references, since even that would need the native walker."""

    def __init__(self, computation: Computation) -> None:
        operations = [op for op in computation.operations() if not isinstance(op, ops.Const)]
        super().__init__(operations, computation.inputs, computation.outputs, {})
        self.constants |= {t: constant_value(t.op) for t in self.outputs if isinstance(t.op, ops.Const)}

    def run(self, arrays: Sequence[Array], state: State) -> list[Array]:
        for array in arrays:
            if isinstance(array, MissingValue):
                raise array.error()
        return super().run(arrays, state)


def _build(computation: Computation, planning: Planning, **options: Any) -> _InPython | Program:
    has_references = all(map(_has_reference, computation.operations()))
    return _InPython(computation) if has_references else build_program(computation, planning, **options)


def load_dry(
    path: str | os.PathLike[str], tags: Iterable[str] | None = None, checkpoint: str | os.PathLike[str] | None = None
) -> Model:
    """As `graphops.load`, but the ops that restore variables and fill tables run in NumPy."""
    stored = open_model(path, tags, checkpoint)
    model = stored.unrestored()
    session, planning = model.session, model.session.planning
    session.planning = replace(planning, device=_References(), optimize=False, build=_build)
    restore(session, stored, checkpoint)
    session.planning = planning
    return model
