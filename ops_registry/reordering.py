"""Ops that put the same elements in another order."""

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    Operation,
    Spec,
    TypeVariable,
    index_type,
    output,
    port,
    shapes,
)

__all__ = ["ReverseV2", "Transpose"]

T = TypeVariable("T")


class Transpose(Operation):
    """`x` with its axes in the order `perm`."""

    x: Input = port(T)
    perm: Input = port(index_type("Tperm"), rank=1, static=True)
    y = output(T)

    def infer(self, x: Spec, perm: Spec) -> Dims:
        dims = (None,) * len(perm.sizes) if x.shape is None else x.shape
        shapes.merge_size("the rank of x and the length of perm", len(dims), perm.dims[0])
        if not perm.has_value:
            return (None,) * len(dims)
        return tuple(dims[axis] for axis in shapes.distinct_axes(perm.integers, len(dims), "perm"))

    def reference(self, x: Array, perm: Array) -> Array:
        return x.transpose(perm)


class ReverseV2(Operation):
    """`tensor` reversed along the given axes."""

    tensor: Input = port(T)
    axis: Input = port(index_type("Tidx"), rank=1, static=True)
    output = output(T)

    moves_elements = True

    def infer(self, tensor: Spec, axis: Spec) -> Dims:
        if axis.has_value:
            shapes.distinct_axes(axis.integers, tensor.rank)
        return tensor.dims

    def reference(self, tensor: Array, axis: Array) -> Array:
        return np.flip(tensor, tuple(axis.tolist()))
