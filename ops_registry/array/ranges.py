"""Ops that make positions: evenly spaced numbers, and the coordinates of flat indices."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    TypeVariable,
    attr,
    dtypes,
    index_type,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.memory import require_memory
from ops_registry.sparse.ragged import row_ids_of

__all__ = ["LinSpace", "RaggedRange", "UnravelIndex"]

_BYTES_PER_VALUE = 40  # for the arrays of int64 that RaggedRange works with


class LinSpace(Operation):
    """`num` evenly spaced numbers, from `start` to `stop` if there are two or more."""

    start: Input = port(TypeVariable("T", dtypes.FLOATS), rank=0)
    stop: Input = port("T", rank=0)
    num: Input = port(index_type("Tidx"), rank=0, static=True)
    output = output("T")

    def infer(self, start: Spec, stop: Spec, num: Spec) -> Dims:
        if num.has_value and num.integer("num") < 1:
            raise InvalidArgumentError(f"num must be positive, not {num.integer('num')}")
        return num.sizes

    def reference(self, start: Array, stop: Array, num: Array) -> Array:
        return np.linspace(start.item(), stop.item(), num.item())

    def expand(self) -> Operand:
        start, stop, steps, count = (
            ops.Cast(x, DstT=np.float64) for x in (self.start, self.stop, ops.Range(0, self.num, 1), self.num)
        )
        fractions = steps / ops.Maximum(count - 1, 1)
        numbers = ops.SelectV2(fractions < 1, start + fractions * (stop - start), stop)
        return ops.Cast(numbers, DstT=self.start.dtype)


class RaggedRange(Operation):
    """A row like Range's for each start, limit and delta, of which any may be a scalar.

    A row whose delta leads away from its limit is empty.
    """

    starts: Input = port(TypeVariable("T", dtypes.INDICES | dtypes.FLOATS, np.int32))
    limits: Input = port("T")
    deltas: Input = port("T")
    _: KW_ONLY
    Tsplits: DTypeAttr = attr(default=np.int64, allowed=dtypes.INDICES)
    rt_nested_splits = output("Tsplits")
    rt_dense_values = output("T")

    no_gradient = "its inputs decide its length"
    runs_in_numpy = "the data decides its shape, and NumPy does it in one repeat"

    def infer(self, *inputs: Spec) -> list[Dims]:
        if any(len(spec.shape or ()) > 1 for spec in inputs):
            raise InvalidArgumentError("starts, limits and deltas must be scalars or vectors")
        rows = shapes.merge("the shapes of starts, limits and deltas", *(spec.dims for spec in inputs if spec.rank))
        return [(shapes.total([*(rows or (1,)), 1]),), (None,)]

    def reference(self, *inputs: Array) -> list[Array]:
        starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, inputs))
        if not deltas.all():
            raise InvalidArgumentError("deltas must not be zero")
        if dtypes.is_in(starts.dtype, dtypes.INTEGERS):
            counts = -((starts.astype(object) - limits.astype(object)) // deltas.astype(object))
        else:
            counts = np.ceil(precise((limits - starts) / deltas))
        counts = np.maximum(counts, 0)
        if not counts.sum() < np.iinfo(self.Tsplits).max:
            raise InvalidArgumentError(f"the rows would hold {counts.sum()} values, which are too many")
        require_memory(_BYTES_PER_VALUE * int(counts.sum()), "the rows")
        splits = np.append(0, counts.astype(np.int64).cumsum())
        rows = row_ids_of(splits)
        return [splits, starts[rows] + (np.arange(rows.size) - splits[rows]) * deltas[rows]]


class UnravelIndex(Operation):
    """For each axis of the shape `dims`, the coordinates along it of the flat `indices`."""

    indices: Input = port(index_type("Tidx"))
    dims: Input = port("Tidx", rank=1)
    output = output("Tidx")

    runs_in_numpy = "it usually takes the few positions that a search has found, and must check them"

    def infer(self, indices: Spec, dims: Spec) -> Dims:
        if indices.rank > 1 or dims.size == 0:
            raise InvalidArgumentError("indices must be a scalar or a vector, and dims must not be empty")
        return dims.dims + indices.dims

    def reference(self, indices: Array, dims: Array) -> Array:
        try:
            return np.array(np.unravel_index(indices, dims.tolist()))
        except ValueError as error:
            raise InvalidArgumentError(f"indices do not fit dims: {error}") from None
