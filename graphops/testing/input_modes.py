"""The ways to connect an op under test to its inputs, which differ in how much the graph knows of them."""

from collections.abc import Callable
from typing import Any, TypeAlias

from ops_registry import Tensor, constant, placeholder
from ops_registry.core import Array
from ops_registry.core.definition.fields import InputPort

InputMode: TypeAlias = Callable[[InputPort[Any, Any], Array], Tensor]
"""Makes the tensor that stands for an input's array."""


def constants(port: InputPort[Any, Any], array: Array) -> Tensor:
    return constant(array)


def static_shapes(port: InputPort[Any, Any], array: Array) -> Tensor:
    return constant(array) if port.static else placeholder(array.dtype, array.shape)


def unknown_data_sizes(port: InputPort[Any, Any], array: Array) -> Tensor:
    return constant(array) if port.static else unknown_sizes(port, array)


def unknown_sizes(port: InputPort[Any, Any], array: Array) -> Tensor:
    return placeholder(array.dtype, [None] * array.ndim)


def unknown_ranks(port: InputPort[Any, Any], array: Array) -> Tensor:
    return placeholder(array.dtype)
