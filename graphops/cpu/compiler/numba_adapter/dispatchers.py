"""Recognising the functions that a user has decorated with Numba, and applying their decorators to a copy."""

from types import FunctionType
from typing import Any

from numba.core.registry import cpu_target
from numba.extending import is_jitted

_KEPT_OPTIONS = ("fastmath", "error_model", "boundscheck")


def _options_of(original: Any) -> dict[str, Any]:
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
