"""Ops that combine the elements along some axes."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    Operation,
    Spec,
    TypeVariable,
    dtypes,
    index_type,
    output,
    port,
    precise,
    shapes,
)

__all__ = ["Sum"]


class Reduction(Operation, registered=False):
    """Combines `input` along each of `axis`; `keep_dims` leaves those axes at size 1."""

    input: Input = port(TypeVariable("T", dtypes.NUMBERS))
    axis: Input = port(index_type("Tidx"), static=True, wire="reduction_indices")
    _: KW_ONLY
    keep_dims: bool = False
    output = output("T")

    def infer(self, input: Spec, axis: Spec) -> Dims:
        if self.keep_dims and not axis.has_value:
            return (None,) * input.rank
        axes = shapes.distinct_axes(axis.integers, input.rank)
        if self.keep_dims:
            return tuple(1 if position in axes else size for position, size in enumerate(input.dims))
        return tuple(size for position, size in enumerate(input.dims) if position not in axes)


class Sum(Reduction):
    """The sum, accumulated in double precision for floats."""

    def reference(self, input: Array, axis: Array) -> Array:
        total = np.sum(precise(input), tuple(axis.ravel().tolist()), keepdims=self.keep_dims)
        return np.asarray(total).astype(input.dtype)
