"""The tables from an op class to its binder, and to its lowering."""

from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar

from graphops.cpu.target import Target
from graphops.rewrite.computation import Replacement
from ops_registry import Operation

Bind: TypeAlias = Callable[..., None]
"""Takes a TapeWriter, then a Buffer, or a tuple of them, for each input port and each output port."""

_Result = TypeVar("_Result")
_Entry: TypeAlias = Callable[[Any, Target], _Result]


class _Table(Generic[_Result]):
    """An entry for a class also serves its built-in subclasses."""

    def __init__(self) -> None:
        self._entries: dict[type, _Entry[_Result]] = {}

    def add(self, *op_classes: type[Operation]) -> Callable[[_Entry[_Result]], _Entry[_Result]]:
        def register(entry: _Entry[_Result]) -> _Entry[_Result]:
            self._entries |= dict.fromkeys(op_classes, entry)
            return entry

        return register

    def find(self, op: Operation) -> _Entry[_Result] | None:
        for base in type(op).__mro__ if op.built_in else ():
            if base in self._entries:
                return self._entries[base]
        return None


BINDERS: _Table[Bind] = _Table()
LOWERINGS: _Table[Replacement] = _Table()
binds, lowers = BINDERS.add, LOWERINGS.add


def without_kernels(*op_classes: type[Operation]) -> Callable[[Bind], Bind]:
    """Register a function of the op, the tape and the buffers, which needs only views and copies."""

    def register(bind: Bind) -> Bind:
        binds(*op_classes)(lambda op, target: lambda *arguments: bind(op, *arguments))
        return bind

    return register
