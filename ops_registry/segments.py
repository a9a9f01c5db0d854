"""Ops that put elements in groups: by a given id, or by their value."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Gradients,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    index_type,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.sorting import check_positions_fit

__all__ = ["Unique", "UniqueWithCounts", "UnsortedSegmentSum"]


class UnsortedSegmentSum(Operation):
    """For each id below `num_segments`, the sum of the slices of `data` that `segment_ids` gives that id.

    Slices with a negative id are dropped. Floats are accumulated in double precision.
    """

    data: Input = port(TypeVariable("T", dtypes.NUMBERS))
    segment_ids: Input = port(TypeVariable("Tindices", dtypes.INDICES | {"int16"}))
    num_segments: Input = port(index_type("Tnumsegments"), rank=0, static=True)
    output = output("T")

    def infer(self, data: Spec, segment_ids: Spec, num_segments: Spec) -> Dims:
        shapes.merge("segment_ids' shape and the start of data's", segment_ids.dims, data.dims[: segment_ids.rank])
        return (num_segments.sizes[0], *data.dims[segment_ids.rank :])

    def reference(self, data: Array, segment_ids: Array, num_segments: Array) -> Array:
        terms, count = precise(data), num_segments.item()
        totals = np.zeros((count, *data.shape[segment_ids.ndim :]), terms.dtype)
        if data.size:
            if (beyond := segment_ids[segment_ids >= count]).size:
                raise InvalidArgumentError(f"segment_ids holds {beyond[0]}, which is not below {count}")
            np.add.at(totals, segment_ids[segment_ids >= 0], terms[segment_ids >= 0])
        return totals

    def gradient(self, grad: Tensor) -> Gradients:
        """The dropped slices read a row of zeros, which is put first."""
        zeros = ops.Fill(ops.ConcatV2([[1], ops.Shape(grad).output[1:]], 0), np.zeros((), grad.dtype))
        rows = ops.Maximum(ops.Cast(self.segment_ids, DstT=np.int64), -1) + 1
        return {"data": ops.GatherV2(ops.ConcatV2([zeros, grad], 0), rows, 0)}


def number_distinct(x: Array) -> tuple[Array, Array]:
    """Number the distinct elements as they appear. Return each element's number, and where each number first is."""
    seen: dict[object, int] = {}
    numbers = np.array([seen.setdefault(item, len(seen)) for item in precise(x).tolist()], np.int64)
    return numbers, np.unique(numbers, return_index=True)[1]


class Deduplication(Operation, registered=False):
    """`y` holds the distinct elements of `x` as they first appear, and `y[idx]` is `x`. NaN equals nothing."""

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
    """The distinct elements, and which of them each element is."""


class UniqueWithCounts(Deduplication):
    """The distinct elements, which of them each element is, and how often each appears."""

    count = output("out_idx")

    def infer(self, x: Spec) -> list[Dims]:
        return [*super().infer(x), (None,)]

    def reference(self, x: Array) -> list[Array]:
        y, idx = super().reference(x)
        return [y, idx, np.bincount(idx)]
