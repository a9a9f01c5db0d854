"""Dynamic partitioning and stitching, of which a lookup in a partitioned variable is made."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.array.filling import zero_of
from ops_registry.core import (
    Array,
    Dims,
    Input,
    Inputs,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    output,
    outputs,
    port,
    shapes,
)
from ops_registry.core.limits.interruptible import ELEMENTS, interruptible

__all__ = ["DynamicPartition", "DynamicStitch", "ParallelDynamicStitch"]

T = TypeVariable("T")


def _row_shape(data: Spec, labels: Spec, name: str) -> Dims:
    """Return the shape of the slices of `data`, which has one for each of `labels`."""
    shapes.merge(f"the shape of {name} and the first sizes of data", labels.dims, data.dims[: labels.rank])
    return data.dims[labels.rank :]


def _rows(data: Tensor, labels: Tensor) -> Operand:
    """Build `data` with one leading axis, along which lies a slice for each of `labels`."""
    row_shape = ops.Shape(data).output[ops.Rank(labels).output :]
    return ops.Reshape(data, ops.ConcatV2([ops.Pack([ops.Size(labels)]), row_shape], 0))


class DynamicPartition(Operation):
    """Partition of `data` into `num_partitions` tensors by a label for each slice (`tf.dynamic_partition`).

    The shape of `partitions` is a prefix of that of `data`. Output `i` stacks the slices whose label is `i`, in
    row-major order. A label outside `[0, num_partitions)` is an error.
    """

    data: Input = port(T)
    partitions: Input = port(np.int32)
    _: KW_ONLY
    num_partitions: int
    outputs = outputs(T, count="num_partitions")

    def infer(self, data: Spec, partitions: Spec) -> list[Dims]:
        if self.num_partitions < 1:
            raise InvalidArgumentError(f"num_partitions must be positive, not {self.num_partitions}")
        return [(None, *_row_shape(data, partitions, "partitions"))] * self.num_partitions

    def reference(self, data: Array, partitions: Array) -> list[Array]:
        if ((partitions < 0) | (partitions >= self.num_partitions)).any():
            raise InvalidArgumentError(f"partitions must be in [0, {self.num_partitions})")
        return [data[partitions == part] for part in interruptible(range(self.num_partitions))]

    def expand(self) -> list[Operand]:
        parts, rows = np.arange(self.num_partitions, dtype=np.int32), _rows(self.data, self.partitions)
        labels = ops.GatherV2(parts, ops.Reshape(self.partitions, [-1]), 0)  # It refuses those out of range.
        return [ops.GatherV2(rows, ops.Reshape(ops.Where(ops.Equal(labels, part)), [-1]), 0) for part in parts]


class DynamicStitch(Operation):
    """Interleaving of several tensors into one by index, which undoes `DynamicPartition` (`tf.dynamic_stitch`).

    `merged[indices[n][i]] = data[n][i]`, where the shape of each of `indices` is a prefix of that of its `data`. The
    output has a row for each index up to the largest. Where an index repeats the last slice stays, and rows that none
    names are zero.
    """

    indices: Inputs = port(np.int32, count="N")
    data: Inputs = port(T, count="N")
    merged = output(T)

    def infer(self, indices: tuple[Spec, ...], data: tuple[Spec, ...]) -> Dims:
        row = _row_shape(data[0], indices[0], "indices")
        for part, places in zip(data, indices, strict=True):
            row = shapes.merge("the shapes of the slices of data", row, _row_shape(part, places, "indices")) or ()
        return (None, *row)

    def reference(self, indices: tuple[Array, ...], data: tuple[Array, ...]) -> Array:
        if any((places < 0).any() for places in indices):
            raise InvalidArgumentError("indices must not be negative")
        length = max(int(places.max(initial=-1)) for places in indices) + 1
        merged = np.full((length, *data[0].shape[indices[0].ndim :]), zero_of(data[0].dtype), data[0].dtype)
        for part, places in zip(data, indices, strict=True):
            for point in interruptible(np.ndindex(places.shape), ELEMENTS):
                merged[places[point]] = part[point]
        return merged

    def expand(self) -> Operand:
        rows = _joined([_rows(part, places) for part, places in zip(self.data, self.indices, strict=True)])
        places = _joined([ops.Reshape(places, [-1]) for places in self.indices])
        length = ops.Maximum(ops.Max(places, [0]), -1).z + 1
        shape = ops.ConcatV2([ops.Pack([length]), ops.Shape(rows).output[1:]], 0)
        blank = ops.Fill(shape, np.array(zero_of(self.merged.dtype), self.merged.dtype))
        return ops.TensorScatterUpdate(blank, ops.ExpandDims(places, 1), rows)


def _joined(parts: list[Operand]) -> Operand:
    return ops.ConcatV2(parts, 0) if len(parts) > 1 else parts[0]


class ParallelDynamicStitch(DynamicStitch):
    """Interleaving of several tensors into one by index: `DynamicStitch`, meant for indices that do not repeat."""
