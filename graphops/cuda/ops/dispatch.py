"""A GPU's binders and lowerings, which are functions of an op and a Driver."""

from collections.abc import Callable
from typing import Any, TypeVar

from graphops.internal_ops.computation import Replacement
from graphops.steps.dispatch import Bind, DispatchTable
from graphops.steps.views import COMMON_BINDERS, COMMON_LOWERINGS
from ops_registry import Operation
from ops_registry.core import dtypes

_Binder = TypeVar("_Binder", bound=Callable[[Any, Any], Bind])

BINDERS, LOWERINGS = DispatchTable(COMMON_BINDERS), DispatchTable(COMMON_LOWERINGS)
EXPANSIONS: DispatchTable[Replacement] = DispatchTable()
"""Those that take the place of an op's own expansion."""

lowers, expands = LOWERINGS.add, EXPANSIONS.add
_CONDITIONS: DispatchTable[bool] = DispatchTable()

FULL_FLOATS = dtypes.FLOATS - dtypes.HALVES
FULL_REALS = dtypes.REALS - dtypes.HALVES
WORDS = dtypes.REALS | dtypes.BOOL | {"complex64"}  # whose elements fit in a word


def on(names: frozenset[str], port: int = 0) -> Callable[[Operation], bool]:
    """Return the condition that an input has one of these dtypes."""
    return lambda op: dtypes.is_in(op.input_tensors[port].dtype, names)


def binds(*op_classes: type[Operation], when: Callable[[Any], bool]) -> Callable[[_Binder], _Binder]:
    """Register a binder for the nodes that meet a condition. The others run on the host."""

    def register(binder: _Binder) -> _Binder:
        BINDERS.add(*op_classes)(binder)
        _CONDITIONS.add(*op_classes)(lambda op, _: when(op))
        return binder

    return register


def has_binder(op: Operation) -> bool:
    condition = _CONDITIONS.find(op)
    return condition(op, None) if condition else COMMON_BINDERS.find(op) is not None
