"""Ops that combine chosen rows in runs, as a bag of embeddings does, and ops that count ids."""

from dataclasses import KW_ONLY
from math import prod

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    index_type,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.gathering import check_indices
from ops_registry.ragged import check_splits, row_ids_of
from ops_registry.segments import count_segments, segment_sizes

__all__ = ["Bincount", "DenseBincount", "RaggedBincount", "SparseSegmentMean", "SparseSegmentSqrtN", "SparseSegmentSum"]

Tweights = TypeVariable("T", dtypes.INDICES | {"float32", "float64"})
Tidx = TypeVariable("Tidx", dtypes.INDICES)


class SparseSegmentReduction(Operation, registered=False):
    """For each id up to the last of `segment_ids`, which ascend, combines the rows `data[indices]` that have it."""

    data: Input = port(TypeVariable("T", dtypes.FLOATS))
    indices: Input = port(index_type("Tidx"), rank=1)
    segment_ids: Input = port(index_type("Tsegmentids"), rank=1)
    _: KW_ONLY
    sparse_gradient: bool = False
    output = output("T")

    def infer(self, data: Spec, indices: Spec, segment_ids: Spec) -> Dims:
        shapes.merge_size("the lengths of indices and segment_ids", indices.size, segment_ids.size)
        if not data.rank:
            raise InvalidArgumentError("data must have at least one axis")
        return (None, *data.dims[1:])

    def sums(self, data: Array, indices: Array, segment_ids: Array) -> tuple[Array, Array]:
        """Return the sum of each segment, and its number of rows, or 1 if it has none."""
        terms = precise(data)
        totals = np.zeros((count_segments(segment_ids), *data.shape[1:]), terms.dtype)
        if totals.size:
            check_indices(indices[:, None], data.shape[:1])
            np.add.at(totals, segment_ids, terms[indices])
        return totals, np.maximum(np.bincount(segment_ids), 1).reshape(-1, *[1] * (data.ndim - 1))

    def scaled(self, totals: Tensor) -> Operand:
        """Given a row for each segment, build what the op makes of it as a sum."""
        return totals

    def sizes_like(self, totals: Tensor) -> Operand:
        """Build the second result of `sums`."""
        return ops.Cast(ops.Maximum(segment_sizes(self.segment_ids, totals), 1), DstT=totals.dtype)

    def gradient(self, grad: Tensor) -> Gradients:
        rows = ops.GatherV2(self.scaled(grad), self.segment_ids, 0)
        return {"data": ops.UnsortedSegmentSum(rows, self.indices, ops.Shape(self.data, out_type=np.int64).output[0])}


class SparseSegmentSum(SparseSegmentReduction):
    """The sum of each segment's rows."""

    data: Input = port(TypeVariable("T", dtypes.REALS))

    def reference(self, data: Array, indices: Array, segment_ids: Array) -> Array:
        return self.sums(data, indices, segment_ids)[0]


class SparseSegmentMean(SparseSegmentReduction):
    """The mean of each segment's rows, or zeros if it has none."""

    def reference(self, data: Array, indices: Array, segment_ids: Array) -> Array:
        totals, sizes = self.sums(data, indices, segment_ids)
        return np.asarray(totals / sizes)

    def scaled(self, totals: Tensor) -> Operand:
        return totals / self.sizes_like(totals)


class SparseSegmentSqrtN(SparseSegmentReduction):
    """The sum of each segment's rows, over the square root of their number."""

    def reference(self, data: Array, indices: Array, segment_ids: Array) -> Array:
        totals, sizes = self.sums(data, indices, segment_ids)
        return np.asarray(totals / np.sqrt(sizes))

    def scaled(self, totals: Tensor) -> Operand:
        return totals / ops.Sqrt(self.sizes_like(totals))


class Counting(Operation, registered=False):
    """Adds up the weights of each id below `size`, or counts it if `weights` is empty. No id may be negative."""

    no_gradient = "it prepares data, and TensorFlow does not differentiate it either"

    def bins_shape(self, rows: Dims, ids: Spec, size: Spec, weights: Spec) -> Dims:
        if weights.size:
            shapes.merge("the shapes of the ids and of weights", ids.shape, weights.shape)
        return (*rows, size.sizes[0])

    def counted(self, splits: Array, ids: Array, size: Array, weights: Array, binary: bool = False) -> Array:
        """Return a row of bins for each ragged row of the flattened `ids`."""
        ids = ids.ravel()
        if (negative := ids[ids < 0]).size:
            raise InvalidArgumentError(f"the id {negative[0]} is negative")
        bins, inside = np.zeros((splits.size - 1, size.item()), precise(weights).dtype), ids < size
        amounts = weights.ravel()[inside] if weights.size and not binary else 1
        np.add.at(bins, (row_ids_of(splits)[inside], ids[inside]), amounts)
        return bins > 0 if binary else bins


class Bincount(Counting):
    """How often, or with what weight, each id appears anywhere in `arr`."""

    arr: Input = port(np.int32)
    size: Input = port(np.int32, rank=0, static=True)
    weights: Input = port(Tweights)
    bins = output(Tweights)

    def infer(self, arr: Spec, size: Spec, weights: Spec) -> Dims:
        return self.bins_shape((), arr, size, weights)

    def reference(self, arr: Array, size: Array, weights: Array) -> Array:
        return self.counted(np.array([0, arr.size]), arr, size, weights).ravel()


class DenseBincount(Counting):
    """Bincount of a vector, or of each row of a matrix. With `binary_output`, 1 for each id that appears."""

    input: Input = port(Tidx)
    size: Input = port(Tidx, rank=0, static=True)
    weights: Input = port(Tweights)
    _: KW_ONLY
    binary_output: bool = False
    output = output(Tweights)

    def infer(self, input: Spec, size: Spec, weights: Spec) -> Dims:
        if input.rank > 2:
            raise InvalidArgumentError("input must have at most two axes")
        return self.bins_shape(input.dims[:-1], input, size, weights)

    def reference(self, input: Array, size: Array, weights: Array) -> Array:
        rows = input.shape[:-1]
        splits = np.arange(prod(rows) + 1) * prod(input.shape[-1:])
        return self.counted(splits, input, size, weights, self.binary_output).reshape(*rows, size.item())


class RaggedBincount(Counting):
    """DenseBincount of each of the rows into which `splits` divides `values`."""

    splits: Input = port(np.int64, rank=1)
    values: Input = port(Tidx, rank=1)
    size: Input = port(Tidx, rank=0, static=True)
    weights: Input = port(Tweights)
    _: KW_ONLY
    binary_output: bool = False
    output = output(Tweights)

    def infer(self, splits: Spec, values: Spec, size: Spec, weights: Spec) -> Dims:
        if splits.size == 0:
            raise InvalidArgumentError("splits must not be empty")
        return self.bins_shape((shapes.total([splits.size, -1]),), values, size, weights)

    def reference(self, splits: Array, values: Array, size: Array, weights: Array) -> Array:
        check_splits(splits, values.size, "splits")
        return self.counted(splits, values, size, weights, self.binary_output)
