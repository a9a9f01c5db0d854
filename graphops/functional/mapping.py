"""Running the caller's own Python function inside a graph.

The function is called between two tapes, at Python's speed. It must depend on its arguments alone,
since a call on constants is made only once. A graph that holds one has no gradient through it,
and cannot be written to a file.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphops.functional.arguments import Axes, alike, as_tensor, axes_of, composite, rank_of
from graphops.functional.shaping import as_rows, moveaxis
from ops_registry import InvalidArgumentError, Operation, Tensor
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    Inputs,
    ShapeAttr,
    Spec,
    TensorLike,
    TypeVariable,
    attr,
    output,
    port,
    shapes,
)
from ops_registry.core.arrays import as_array
from ops_registry.core.definition.attrs import CallableAttr
from ops_registry.core.dtypes import DTypeLike

__all__ = ["apply_along_axis", "vectorize"]


class _Calling(Operation, registered=False):
    """An op that calls a Python function."""

    function: CallableAttr = attr()
    dtype: DTypeAttr = attr()
    output = output("dtype")

    no_gradient = "it calls a Python function"


class Vectorize(_Calling, registered=False):
    inputs: Inputs = port(TypeVariable("T"), count="N")

    def infer(self, inputs: tuple[Spec, ...]) -> Dims:
        return shapes.broadcast("the inputs", *(spec.dims for spec in inputs))

    def reference(self, inputs: tuple[Array, ...]) -> Array:
        elements = np.broadcast(*inputs)
        results = as_array([self.function(*each) for each in elements], self.dtype)
        if results.ndim != 1:
            raise InvalidArgumentError(f"the function must return a scalar, not {shapes.show(results.shape[1:])}")
        return results.reshape(elements.shape)


class ApplyAlongAxis(_Calling, registered=False):
    rows: Input = port(TypeVariable("T"))
    result_shape: ShapeAttr = attr()

    def infer(self, rows: Spec) -> Dims:
        return rows.dims[:-1] + (self.result_shape or ())

    def reference(self, rows: Array) -> Array:
        places = rows.shape[:-1]
        results = [as_array(self.function(rows[place].copy()), self.dtype) for place in np.ndindex(places)]
        each = shapes.merge("shape and those of the results", self.result_shape, *(r.shape for r in results))
        return np.array(results, self.dtype).reshape(places + tuple(size or 0 for size in each or ()))


def vectorize(function: Callable[..., Any], *, dtype: DTypeLike | None = None) -> Callable[..., Tensor]:
    """Turn a Python function of scalars into an elementwise function of tensors, which it broadcasts.

    It runs at Python's speed, has no gradient, and cannot be written to a file.

    Args:
        function: Takes one element of each tensor, and must depend on them alone.
        dtype: The dtype of its results, by default that of the tensors.
    """

    @composite
    def vectorized(first: TensorLike, *others: TensorLike) -> Tensor:
        inputs = alike(first, *others)
        return Vectorize(inputs=inputs, function=function, dtype=inputs[0].dtype if dtype is None else dtype).output

    return vectorized


@composite
def apply_along_axis(
    function: Callable[[Array], Any],
    axis: Axes,
    x: TensorLike,
    *,
    dtype: DTypeLike | None = None,
    shape: Sequence[int | None] = (),
) -> Tensor:
    """Map a Python function over the slices of `x` along one axis or several.

    It runs at Python's speed, has no gradient, and cannot be written to a file.

    Args:
        function: Takes a slice as a vector, and must depend on it alone.
        axis: The axis or axes of a slice. The axes of the results stand where the first of these stood.
        x: The input.
        dtype: The dtype of each result, by default that of `x`.
        shape: The shape of each result, in which None is a size that only a run will tell.
    """
    x = as_tensor(x)
    rows, first = as_rows(x, axis), min(axes_of(x, axis), default=rank_of(x))
    dtype = x.dtype if dtype is None else dtype
    mapped = ApplyAlongAxis(rows=rows, function=function, dtype=dtype, result_shape=shape)
    return moveaxis(mapped, range(-len(shape), 0), range(first, first + len(shape)))
