"""The kinds of attr, and how each checks what the builder is given."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from ops_registry.core import dtypes, shapes
from ops_registry.core.definition.fields import (
    Attr,
    DTypeAttr,
    DTypesAttr,
    FloatsAttr,
    IntsAttr,
    ShapeAttr,
    ShapesAttr,
    StringsAttr,
)
from ops_registry.core.errors import InvalidArgumentError, UnimplementedError
from ops_registry.core.function import Function
from ops_registry.core.literal import Literal, as_literal

TensorAttr: TypeAlias = Attr[object, Literal]
FunctionAttr: TypeAlias = Attr[Function, Function]
FunctionsAttr: TypeAlias = Attr[Sequence[Function], tuple[Function, ...]]
CallableAttr: TypeAlias = Attr[Callable[..., Any], Callable[..., Any]]  # No file can hold one.


def _function(value: Any) -> Function:
    if not isinstance(value, Function):
        raise TypeError
    return value


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError
    return bool(value)


def _integer(value: Any) -> int:
    return int(np.int64(operator.index(value)))


def _real(value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError
    return float(np.float32(float(value)))  # Files hold float32, and a saved graph must not compute otherwise.


def _text(value: Any) -> str:
    return str.__str__(value.decode(errors="surrogateescape") if isinstance(value, bytes) else value)


KINDS: dict[object, tuple[str, Callable[[Any], Any]]] = {
    bool: ("bool", _flag),
    int: ("int", _integer),
    float: ("float", _real),
    str: ("string", _text),
    DTypeAttr: ("type", dtypes.as_dtype),
    ShapeAttr: ("shape", shapes.as_shape),
    TensorAttr: ("tensor", as_literal),
    IntsAttr: ("list(int)", lambda values: tuple(map(_integer, values))),
    FloatsAttr: ("list(float)", lambda values: tuple(map(_real, values))),
    DTypesAttr: ("list(type)", lambda values: tuple(map(dtypes.as_dtype, values))),
    ShapesAttr: ("list(shape)", lambda values: tuple(map(shapes.as_shape, values))),
    FunctionAttr: ("func", _function),
    FunctionsAttr: ("list(func)", lambda values: tuple(map(_function, values))),
    StringsAttr: ("list(string)", lambda values: tuple(map(_text, values))),
    CallableAttr: ("callable", partial),  # That can be hashed, whatever it calls.
}


def checked_attr(field: Attr[Any, Any], given: object) -> Any:
    """Return `given` as the value that `field` holds."""
    try:
        value = field.convert(given)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{field.name}: {error}") from None
    except (TypeError, ValueError, OverflowError):
        raise InvalidArgumentError(f"{field.name} must be of type {field.kind}, not {given!r}") from None
    if field.kind == "type":
        check_dtype(field.name, value, field.allowed or dtypes.VALUES)
    elif field.allowed and value not in field.allowed:
        raise InvalidArgumentError(f"{field.name} must be one of {sorted(field.allowed)}, not {value!r}")
    return value


def check_dtype(what: str, dtype: dtypes.DType, allowed: frozenset[str]) -> None:
    """Refuse a dtype outside `allowed`; `what` names the port or attr in the error."""
    name = dtypes.name_of(dtype)
    if name in allowed:
        return
    if dtype.names:
        raise UnimplementedError(f"{what} is {name}, which graphops does not support here")
    raise InvalidArgumentError(f"{what} is {name}, but must be one of {', '.join(sorted(allowed))}")
