"""Ops that find the distinct elements."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.interruptible import ELEMENTS, interruptible
from ops_registry.math.sorting import check_positions_fit

__all__ = ["Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"]


def number_distinct(x: Array) -> tuple[Array, Array]:
    """Number the distinct elements as they appear. Return each element's number, and where each number first is."""
    seen: dict[object, int] = {}
    numbers = np.array(
        [seen.setdefault(item, len(seen)) for item in interruptible(precise(x).tolist(), ELEMENTS)], np.int64
    )
    return numbers, np.unique(numbers, return_index=True)[1]


class Deduplication(Operation, registered=False):
    """Base of `Unique` and `UniqueWithCounts`, which take a vector."""

    x: Input = port(TypeVariable("T", dtypes.VALUES - dtypes.COMPLEX), rank=1)
    _: KW_ONLY
    out_idx: DTypeAttr = attr(default=np.int32, allowed=dtypes.INDICES)
    y = output("T")
    idx = output("out_idx")

    no_gradient = "the smallest change to a repeated element changes the number of outputs"

    def infer(self, x: Spec) -> list[Dims]:
        check_positions_fit(x.size, self.out_idx, "out_idx")
        return [(None,), x.dims]

    def reference(self, x: Array) -> list[Array]:
        idx, firsts = number_distinct(x)
        return [x[firsts], idx]


class Unique(Deduplication):
    """Unique elements of a vector, in the order in which they first appear (`tf.unique`).

    `idx` gives each element's position in `y`, so `y[idx]` is `x`. Unlike in `np.unique`, `y` is not sorted, and each
    NaN is distinct.
    """


class UniqueWithCounts(Deduplication):
    """Unique elements of a vector, as `Unique` gives them, and the `count` of each (`tf.unique_with_counts`)."""

    count = output("out_idx")

    def infer(self, x: Spec) -> list[Dims]:
        return [*super().infer(x), (None,)]

    def reference(self, x: Array) -> list[Array]:
        y, idx = super().reference(x)
        return [y, idx, np.bincount(idx)]


class DeduplicationAlongAxis(Operation, registered=False):
    """Base of `UniqueV2` and `UniqueWithCountsV2`, which compare whole slices along an axis."""

    x: Input = port(TypeVariable("T", dtypes.VALUES - dtypes.COMPLEX))
    axis: Input = port(TypeVariable("Taxis", dtypes.INDICES, np.int64), rank=1, static=True)
    _: KW_ONLY
    out_idx: DTypeAttr = attr(default=np.int32, allowed=dtypes.INDICES)
    y = output("T")
    idx = output("out_idx")

    no_gradient = Deduplication.no_gradient
    runs_in_numpy = "slices are compared whole, in a dict"

    def infer(self, x: Spec, axis: Spec) -> list[Dims]:
        if len(axis.integers) > 1 or (not axis.integers and x.rank != 1):
            raise InvalidArgumentError("axis must hold one axis, or none if x is a vector")
        position = shapes.axis_of(sum(axis.integers), x.rank)
        check_positions_fit(x.dims[position], self.out_idx, "out_idx")
        return [shapes.with_size(x.dims, position, None), (x.dims[position],)]

    def reference(self, x: Array, axis: Array) -> list[Array]:
        slices = np.moveaxis(precise(x), axis.sum(), 0)
        keys = (tuple(slices[i, ...].ravel().tolist()) for i in interruptible(range(len(slices))))
        idx, firsts = number_distinct(np.fromiter(keys, object))
        return [x.take(firsts, axis.sum()), idx]


class UniqueV2(DeduplicationAlongAxis):
    """Unique slices of `x` along an axis, in the order in which they first appear.

    `axis` is a vector of one axis, or may be empty if `x` is a vector. `idx` gives each slice's position in `y`.
    """


class UniqueWithCountsV2(DeduplicationAlongAxis):
    """Unique slices of `x` along an axis, as `UniqueV2` gives them, and the `count` of each."""

    count = output("out_idx")

    def infer(self, x: Spec, axis: Spec) -> list[Dims]:
        return [*super().infer(x, axis), (None,)]

    def reference(self, x: Array, axis: Array) -> list[Array]:
        y, idx = super().reference(x, axis)
        return [y, idx, np.bincount(idx)]
