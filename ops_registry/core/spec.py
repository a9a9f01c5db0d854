"""What is known of a tensor before it is computed."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import cast

import numpy as np

from ops_registry.core import shapes
from ops_registry.core.dtypes import Array, DType, name_of
from ops_registry.core.errors import InvalidArgumentError
from ops_registry.core.shapes import Dims, Shape, Size
from ops_registry.core.sizes import TracedSize

MAX_TRACKED_SIZE = 64  # Values are followed through the graph only if they could be a shape.


class NotKnown(Exception):
    """Ends a shape rule that asked for more than is known; its outputs get unknown shapes.

    So a rule is written once, in a straight line, and serves both partial and full shapes.
    """


@dataclass(slots=True, eq=False)
class Spec:
    """What is known of a tensor before it is computed (its abstract value). Shape rules take and return these.

    Args:
        dtype: The element type.
        shape: A tuple with None for each unknown size, or None if the rank is unknown.
        value: The elements of a small tensor, if known. An integer value that is known only in part is an object
            array with None in the gaps.
        content: For a resource, the spec of what it holds.
    """

    dtype: DType
    shape: Shape
    value: Array | None = None
    content: Spec | None = None

    def __str__(self) -> str:
        return name_of(self.dtype) + shapes.show(self.shape)

    @property
    def dims(self) -> Dims:
        """The shape, for rules that need the rank."""
        if self.shape is None:
            raise NotKnown
        return self.shape

    @property
    def concrete_shape(self) -> tuple[int, ...]:
        """The shape, for rules that need every size."""
        if self.shape is None or None in self.shape:
            raise NotKnown
        return cast("tuple[int, ...]", self.shape)

    @property
    def rank(self) -> int:
        """The number of axes, for rules that need it."""
        if self.shape is None:
            raise NotKnown
        return len(self.shape)

    @property
    def size(self) -> Size:
        """The number of elements, or None if it is unknown."""
        return shapes.product(self.shape)

    @property
    def has_value(self) -> bool:
        """Whether every element is known."""
        return self.value is not None and self.value.dtype == self.dtype

    @property
    def partial_value(self) -> Array:
        """The value, with None for each unknown element."""
        if self.value is not None:
            return self.value
        if prod(self.concrete_shape) > MAX_TRACKED_SIZE:
            raise NotKnown
        return np.full(self.concrete_shape, None)

    @property
    def sizes(self) -> Dims:
        """The elements, in order, with None for each unknown one."""
        return tuple(self.partial_value.ravel().tolist())

    @property
    def array(self) -> Array:
        """The value, for rules that need all of it."""
        if self.value is None or self.value.dtype != self.dtype:
            raise NotKnown
        return self.value

    @property
    def integers(self) -> tuple[int, ...]:
        """The elements, in order."""
        return tuple(self.array.ravel().tolist())

    def integer(self, port: str) -> int:
        """Return the only element; `port` names the tensor in the error."""
        if self.size not in (1, None):
            raise InvalidArgumentError(f"{port} must be one integer, but has shape {shapes.show(self.shape)}")
        return self.integers[0]


def tracked(dtype: DType, value: Array) -> Spec:
    """Return the spec of an integer value that may have gaps, or hold traced sizes."""
    if value.dtype == object and not any(x is None or type(x) is TracedSize for x in value.flat):
        value = value.astype(np.int64).astype(dtype)
    return Spec(dtype, value.shape, value)
