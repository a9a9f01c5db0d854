"""The registry of formulas, by op type and dtype."""

from collections.abc import Callable
from typing import TypeVar

from graphops.kernels.arguments import Formula
from graphops.kernels.functions import inline
from ops_registry import UnimplementedError
from ops_registry.core import dtypes

_Function = TypeVar("_Function", bound=Formula)
_FORMULAS: dict[tuple[str, str], Formula] = {}


def formula(*names: str, on: frozenset[str] = dtypes.REALS) -> Callable[[_Function], _Function]:
    """Register a function as the formula of these op types, on these dtypes."""

    def register(function: _Function) -> _Function:
        compiled = inline(function)
        _FORMULAS.update({(name, dtype): compiled for name in names for dtype in on})
        return compiled

    return register


def find_formula(name: str, operand_dtypes: list[str]) -> Formula:
    """Return the formula for the first operand that has one. Bools come last, since they may be conditions."""
    for dtype in sorted(operand_dtypes, key=lambda dtype: dtype == "bool"):
        if (name, dtype) in _FORMULAS:
            return _FORMULAS[name, dtype]
    raise UnimplementedError(f"{name} has no kernel for {operand_dtypes[0]}")
