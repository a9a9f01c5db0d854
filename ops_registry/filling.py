"""Ops that repeat a value."""

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    TypeVariable,
    dtypes,
    index_type,
    output,
    port,
    shapes,
)
from ops_registry.shaping import Shape

__all__ = ["BroadcastTo", "Fill", "Tile", "ZerosLike"]

T = TypeVariable("T")


class Fill(Operation):
    """A tensor of shape `dims` that holds `value` everywhere."""

    dims: Input = port(index_type("index_type"), static=True)
    value: Input = port(T)
    output = output(T)

    def infer(self, dims: Spec, value: Spec) -> Dims:
        if dims.rank > 1:
            raise InvalidArgumentError(f"dims must have rank 1, not {dims.rank}")
        if not (shapes.compatible(value.shape, ()) or shapes.compatible(value.shape, (1,))):
            raise InvalidArgumentError(f"value must be a scalar, but has shape {shapes.show(value.shape)}")
        return dims.sizes

    def reference(self, dims: Array, value: Array) -> Array:
        return np.broadcast_to(value.reshape(()), dims.ravel())


class ZerosLike(Operation):
    """Zeros, or empty strings, with the shape and dtype of `x`."""

    x: Input = port(T)
    y = output(T)

    def infer(self, x: Spec) -> shapes.Shape:
        return x.shape

    def reference(self, x: Array) -> Array:
        return np.full(x.shape, self._zero(), x.dtype)

    def expand(self) -> Operand:
        return Fill(Shape(self.x, out_type=np.int64), self._zero())

    def _zero(self) -> Array:
        return np.array(b"" if self.x.dtype == dtypes.string else 0, self.x.dtype)


class BroadcastTo(Operation):
    """`input` stretched to `shape` by NumPy's rules."""

    input: Input = port(T)
    shape: Input = port(index_type("Tidx"), rank=1, static=True)
    output = output(T)

    def infer(self, input: Spec, shape: Spec) -> Dims:
        target, given = shape.sizes, input.shape or ()
        stretchable = tuple(None if size == 1 else size for size in given)
        if len(given) > len(target) or not shapes.compatible(stretchable, target[len(target) - len(given) :]):
            raise InvalidArgumentError(f"input {shapes.show(given)} does not broadcast to shape {shapes.show(target)}")
        return target

    reference = staticmethod(np.broadcast_to)


class Tile(Operation):
    """`input` repeated `multiples[axis]` times along each axis."""

    input: Input = port(T)
    multiples: Input = port(index_type("Tmultiples"), rank=1, static=True)
    output = output(T)

    def infer(self, input: Spec, multiples: Spec) -> Dims:
        counts = multiples.sizes
        if any(count is not None and count < 0 for count in counts):
            raise InvalidArgumentError(f"multiples {shapes.show(counts)} must not be negative")
        shapes.merge_size("the rank of input and the length of multiples", input.rank, len(counts))
        return tuple(map(shapes.product, zip(input.dims, counts, strict=True)))

    def reference(self, input: Array, multiples: Array) -> Array:
        return np.tile(input, multiples)
