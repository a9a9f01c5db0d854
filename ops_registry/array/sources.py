"""Where values enter a graph: constants and placeholders."""

from __future__ import annotations

from dataclasses import KW_ONLY
from math import prod

from ops_registry.core import (
    Array,
    DTypeAttr,
    InvalidArgumentError,
    Operation,
    ShapeAttr,
    Spec,
    Tensor,
    TensorAttr,
    attr,
    dtypes,
    output,
    shapes,
)
from ops_registry.core.literal import as_literal
from ops_registry.core.spec import MAX_TRACKED_SIZE

__all__ = ["Const", "Placeholder"]


class Const(Operation):
    """Constant: a tensor that the graph holds (`tf.constant`).

    `value` must have the dtype `dtype`. `graphops.constant` builds one from a Python or NumPy value.
    """

    _: KW_ONLY
    value: TensorAttr = attr()
    dtype: DTypeAttr = attr(allowed=dtypes.VALUES | dtypes.QUANTIZED)
    output = output("dtype")

    def infer(self) -> Spec:
        value = self.value
        if value.dtype != self.dtype:
            raise InvalidArgumentError(f"value is {dtypes.name_of(value.dtype)}, not {dtypes.name_of(self.dtype)}")
        return Spec(value.dtype, value.shape, value.array if prod(value.shape) <= MAX_TRACKED_SIZE else None)

    def reference(self) -> Array:
        return self.value.array


class Placeholder(Operation):
    """Placeholder: an input of the graph, which each run that needs it must feed (`tf.compat.v1.placeholder`).

    The fed value must fit `shape`, in which None is any size; a `shape` of None allows any rank. `graphops.placeholder`
    builds one.
    """

    _: KW_ONLY
    dtype: DTypeAttr = attr(allowed=dtypes.ANY)
    shape: ShapeAttr = attr(default=None)
    output = output("dtype")

    def infer(self) -> shapes.Shape:
        return self.shape

    def reference(self) -> Array:
        raise InvalidArgumentError("it has no value but the one that is fed")


def constant(value: object, dtype: dtypes.DTypeLike | None = None, name: str = "") -> Tensor:
    """Add a copy of `value` to the open graph. Python's numbers become float32 or int32."""
    literal = as_literal(value, None if dtype is None else dtypes.as_dtype(dtype))
    return Const(value=literal, dtype=literal.dtype, name=name).output


def placeholder(dtype: dtypes.DTypeLike, shape: shapes.ShapeLike = None, name: str = "") -> Tensor:
    """Add an input to the open graph. None stands for a size, or a whole shape, that may vary."""
    return Placeholder(dtype=dtype, shape=shape, name=name).output
