"""Ops that read or update some rows of a variable, or ask for its shape."""

from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    InvalidArgumentError,
    NotKnown,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.gathering import at_coordinates, check_indices
from ops_registry.reference_variables import ReferenceWrite
from ops_registry.shaping import sizes_of, with_shape
from ops_registry.variables import VariableRead, VariableWrite, content_of

__all__ = [
    "ResourceGather",
    "ResourceGatherNd",
    "ResourceScatterAdd",
    "ResourceScatterSub",
    "ResourceScatterUpdate",
    "ScatterAdd",
    "ScatterSub",
    "ScatterUpdate",
    "VariableShape",
]

Tindices = TypeVariable("Tindices", dtypes.INDICES)


class VariableShape(VariableRead):
    """The shape of a resource variable's value."""

    input: Input = port(dtypes.resource)
    _: KW_ONLY
    out_type: DTypeAttr = attr(default=np.int32, allowed=dtypes.INDICES)
    output = output("out_type")

    def infer(self, input: Spec) -> Dims:
        return (None if input.content is None or input.content.shape is None else input.content.rank,)

    def reference(self, input: Array) -> Array:
        return np.array(input.shape, np.int64)

    def using(self, current: Tensor, *inputs: Tensor) -> Operand:
        return ops.Shape(current, out_type=self.out_type)


class IndexedRead(VariableRead, registered=False):
    resource: Input = port(dtypes.resource)
    indices: Input = port(Tindices)
    _: KW_ONLY
    dtype: DTypeAttr = attr()
    output = output("dtype")


class ResourceGather(IndexedRead):
    """GatherV2 from a resource variable, along the axis that follows its `batch_dims`."""

    _: KW_ONLY
    batch_dims: int = 0
    validate_indices: bool = True

    def infer(self, resource: Spec, indices: Spec) -> Dims:
        whole, batch = content_of(resource, self.dtype).dims, self.batch_dims
        if not 0 <= batch <= min(len(whole) - 1, indices.rank):
            raise InvalidArgumentError(f"batch_dims {batch} does not fit a variable of shape {shapes.show(whole)}")
        shapes.merge("the batch axes of the variable and of indices", whole[:batch], indices.dims[:batch])
        return indices.dims + whole[batch + 1 :]

    def reference(self, resource: Array, indices: Array) -> Array:
        batch_positions = np.indices(indices.shape)[: self.batch_dims]
        return at_coordinates(resource, np.stack([*batch_positions, indices], -1))

    def using(self, current: Tensor, *inputs: Tensor) -> Operand:
        return ops.GatherV2(current, inputs[0], self.batch_dims, batch_dims=self.batch_dims)


class ResourceGatherNd(IndexedRead):
    """GatherNd from a resource variable."""

    def infer(self, resource: Spec, indices: Spec) -> Dims:
        whole = content_of(resource, self.dtype).dims
        if indices.rank == 0 or (indices.dims[-1] or 0) > len(whole):
            raise InvalidArgumentError(f"indices does not hold coordinates in a variable of shape {shapes.show(whole)}")
        if indices.dims[-1] is None:
            raise NotKnown
        return indices.dims[:-1] + whole[indices.dims[-1] :]

    def reference(self, resource: Array, indices: Array) -> Array:
        return at_coordinates(resource, indices)

    def using(self, current: Tensor, *inputs: Tensor) -> Operand:
        return ops.GatherNd(current, inputs[0])


def _check_rows(whole: Spec, indices: Spec, updates: Spec) -> shapes.Shape:
    if whole.shape == ():
        raise InvalidArgumentError("the variable must have at least one axis")
    if updates.shape and whole.shape and indices.shape is not None:
        with_shape(updates, indices.shape + whole.shape[1:], "updates")
    return whole.shape


class Scattered(Operation, registered=False):
    """`tensor` after a RowWrite of the given `sign`."""

    tensor: Input = port(TypeVariable("T"))
    indices: Input = port(Tindices)
    updates: Input = port("T")
    _: KW_ONLY
    sign: int
    output = output("T")

    infer = staticmethod(_check_rows)

    def expand(self) -> Operand:
        shape = ops.ConcatV2([sizes_of(self.indices), sizes_of(self.tensor)[1:]], 0)
        rows = ops.BroadcastTo(0 - self.updates if self.sign < 0 else self.updates, shape)
        scatter = ops.TensorScatterAdd if self.sign else ops.TensorScatterUpdate
        return scatter(self.tensor, ops.ExpandDims(self.indices, -1), rows)


class RowWrite(VariableWrite, registered=False):
    """An update of the rows at `indices`, in order. `updates` holds a row for each, or is a scalar."""

    sign: ClassVar[int]  # with which updates are added; with 0 they replace the rows

    def write(self, variable: Array, indices: Array, updates: Array) -> None:
        rows = np.broadcast_to(updates, indices.shape + variable.shape[1:])
        if rows.size:
            check_indices(indices, len(variable))
            for point in np.ndindex(indices.shape):
                old, new = variable[indices[point], ...], rows[*point, ...]
                old[...] = new if not self.sign else old + new if self.sign > 0 else old - new

    def updated(self, current: Tensor, *inputs: Tensor) -> Operand:
        return Scattered(current, *inputs, sign=self.sign)


class ResourceScatter(RowWrite, registered=False):
    resource: Input = port(dtypes.resource)
    indices: Input = port(Tindices)
    updates: Input = port(TypeVariable("dtype", dtypes.NUMBERS))

    def infer(self, resource: Spec, indices: Spec, updates: Spec) -> None:
        _check_rows(content_of(resource, updates.dtype), indices, updates)

    reference = RowWrite.write


class ResourceScatterUpdate(ResourceScatter):
    """Replaces rows of a resource variable."""

    updates: Input = port(TypeVariable("dtype"))

    sign = 0


class ResourceScatterAdd(ResourceScatter):
    """Adds to rows of a resource variable."""

    sign = 1


class ResourceScatterSub(ResourceScatter):
    """Subtracts from rows of a resource variable."""

    sign = -1


class ReferenceScatter(RowWrite, ReferenceWrite, registered=False):
    ref: Input = port(TypeVariable("T", dtypes.NUMBERS))
    indices: Input = port(Tindices)
    updates: Input = port("T")

    infer = staticmethod(_check_rows)

    def reference(self, ref: Array, indices: Array, updates: Array) -> Array:
        self.write(ref, indices, updates)
        return ref


class ScatterUpdate(ReferenceScatter):
    """Replaces rows of a reference variable."""

    ref: Input = port(TypeVariable("T"))
    _: KW_ONLY
    use_locking: bool = True

    sign = 0


class ScatterAdd(ReferenceScatter):
    """Adds to rows of a reference variable."""

    sign = 1


class ScatterSub(ReferenceScatter):
    """Subtracts from rows of a reference variable."""

    sign = -1
