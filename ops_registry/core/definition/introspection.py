"""What `help`, `inspect.signature` and the reference pages show of an op, all derived from its schema."""

import inspect
import textwrap
from dataclasses import MISSING
from typing import Any

from ops_registry.core import dtypes
from ops_registry.core.definition.fields import Attr, InputPort, Port, TypeList, TypeVariable
from ops_registry.core.definition.schema import Schema

_DTYPE_GROUPS = {
    "any float": dtypes.FLOATS,
    "any integer": dtypes.INTEGERS,
    "any complex": dtypes.COMPLEX,
    "any quantized": dtypes.QUANTIZED,
}


class OpMeta(type):
    """The metaclass of ops, which makes each look to Python's tools like the builder that it is.

    All is computed when it is asked for, so defining an op costs nothing more.
    """

    schema: Schema
    _registered = False

    @property
    def __signature__(cls) -> inspect.Signature:
        """The ports, by position or by name, and then the attrs and `name` as keywords."""
        parameter = inspect.Parameter
        ports = [parameter(port.name, parameter.POSITIONAL_OR_KEYWORD) for port in cls.schema.inputs]
        keywords = [
            parameter(name, parameter.KEYWORD_ONLY, default=parameter.empty if default is MISSING else default)
            for name, default in [*((field.name, field.default) for field in cls.schema.attrs), ("name", "")]
        ]
        return inspect.Signature(ports + keywords)

    @property
    def __doc__(cls) -> str | None:
        """The docstring as it was written, followed for a registered op by its ports and attrs."""
        if not cls._registered:
            written: str | None = vars(cls)["__doc__"]
            return written
        sections = (
            "\n".join([f"{title}:", *(_entry(name, text) for name, text in entries.items())])
            for title, entries in describe_fields(cls.schema).items()
        )
        return "\n\n".join(filter(None, [description_of(cls), *sections]))

    @__doc__.setter
    def __doc__(cls, text: str | None) -> None:
        vars(type)["__doc__"].__set__(cls, text)

    def __dir__(cls) -> list[str]:
        """Keep the methods that every node inherits out of a builder's `help`. `dir` of a node still lists them."""
        return ["type"] if cls._registered else list(super().__dir__())


def description_of(op_class: type) -> str:
    """Return an op's docstring as it was written, without the list of its ports and attrs."""
    return inspect.cleandoc(vars(op_class)["__doc__"] or "")


def describe_fields(schema: Schema) -> dict[str, dict[str, str]]:
    """Return a phrase for each port, attr and type variable, under the titles of the sections that have any."""
    sections = {
        "Inputs": {port.name: _describe_port(port) for port in schema.inputs},
        "Attrs": {field.name: _describe_attr(field) for field in schema.attrs},
        "Outputs": {port.name: _describe_port(port) for port in schema.outputs},
        "Type variables": {name: _describe_variable(variable) for name, variable in schema.type_variables.items()},
    }
    return {title: entries for title, entries in sections.items() if entries}


def _entry(name: str, text: str) -> str:
    return textwrap.fill(f"{name}: {text}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)


def _describe_port(port: Port[Any, Any]) -> str:
    text = port.type_attr if port.fixed_dtype is None else dtypes.name_of(port.fixed_dtype)
    if port.count:
        text = f"a list of tensors of the dtypes {text}" if port.mixed else f"a list of {port.count} tensors of {text}"
    if isinstance(port, InputPort) and port.rank is not None:
        text += f", rank {port.rank}" if port.rank else ", scalar"
    return text


def _describe_attr(field: Attr[Any, Any]) -> str:
    text = field.kind
    if field.allowed:
        choices = _dtype_names(field.allowed) if field.kind == "type" else ", ".join(map(repr, sorted(field.allowed)))
        text += f" ({choices})"
    return f"{text}, required" if field.default is MISSING else f"{text}, default {show_default(field)}"


def show_default(field: Attr[Any, Any]) -> str:
    """Return an attr's default as a user would write it, with a dtype by its name."""
    return repr(dtypes.name_of(dtypes.as_dtype(field.default)) if field.kind == "type" else field.default)


def _describe_variable(variable: TypeVariable) -> str:
    names = _dtype_names(variable.allowed)
    return f"for each tensor, {names}" if isinstance(variable, TypeList) else names


def _dtype_names(allowed: frozenset[str]) -> str:
    """List a set of dtypes, with one phrase for each whole group in it.

    >>> _dtype_names(dtypes.FLOATS | dtypes.INDICES)
    'any float, int32, int64'
    """
    if allowed >= dtypes.ANY:
        return "any dtype"
    groups = {phrase: group for phrase, group in _DTYPE_GROUPS.items() if group <= allowed}
    return ", ".join([*groups, *sorted(allowed.difference(*groups.values()))])
