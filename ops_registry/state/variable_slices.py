"""Gathers from a resource variable, and its shape."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.array.gathering import at_coordinates
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    InvalidArgumentError,
    NotKnown,
    Operand,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.state.variables import VariableRead, content_of

__all__ = ["ResourceGather", "ResourceGatherNd", "VariableShape"]

Tindices = TypeVariable("Tindices", dtypes.INDICES)


class VariableShape(VariableRead):
    """Shape of a resource variable's current value, as a vector of sizes."""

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
    """Base of the gathers from a resource variable."""

    resource: Input = port(dtypes.resource)
    indices: Input = port(Tindices)
    _: KW_ONLY
    dtype: DTypeAttr = attr()
    output = output("dtype")


class ResourceGather(IndexedRead):
    """Gather from a resource variable, an embedding lookup: `GatherV2` along the axis that follows `batch_dims`.

    An index out of range is an error whatever `validate_indices` says.
    """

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
    """N-dimensional gather from a resource variable: `GatherNd` of its current value."""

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
