"""Recognising the functions that a user has decorated with Numba, and applying their decorators to a copy."""

from types import FunctionType
from typing import Any

import numba
from numba.core.registry import cpu_target
from numba.extending import is_jitted
from numba.np.ufunc.dufunc import DUFunc

_KEPT_OPTIONS = ("fastmath", "error_model", "boundscheck")


def is_numba_function(value: Any) -> bool:
    """Return whether `value` is made by `njit`, `vectorize` or `register_jitable`."""
    return is_jitted(value) or isinstance(value, DUFunc) or _is_jitable(value)


def source_of(function: Any) -> Any:
    """Return the Python function behind a decorated one."""
    return function.__wrapped__ if is_jitted(function) or isinstance(function, DUFunc) else function


def decorated_like(original: Any, function: Any, **options: Any) -> Any:
    """Decorate `function` as `original` is, or else with `njit`, adding `options` to the original's."""
    decorator = numba.vectorize if isinstance(original, DUFunc) else numba.njit
    return decorator(**options_of(original) | options)(function)


def options_of(original: Any) -> dict[str, Any]:
    """Return those options of a decorated function that change what its code does."""
    options = {name: value for name, value in getattr(original, "targetoptions", {}).items() if name in _KEPT_OPTIONS}
    return options | {"locals": original.locals} if is_jitted(original) else options


def _is_jitable(value: Any) -> bool:
    """Return whether `value` is a function under `register_jitable`, which leaves no mark on the function itself."""
    if not isinstance(value, FunctionType):
        return False
    cpu_target.typing_context.refresh()
    try:
        templates = cpu_target.typing_context.resolve_value_type(value).templates
    except ValueError:
        return False
    return any("register_jitable" in repr(getattr(template, "_overload_func", None)) for template in templates)
