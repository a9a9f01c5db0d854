"""Ops that pick elements by index, and that find indices."""

from dataclasses import KW_ONLY
from math import prod

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    NotKnown,
    Operation,
    Spec,
    TypeVariable,
    UnimplementedError,
    attr,
    dtypes,
    output,
    port,
    shapes,
)

__all__ = ["GatherNd", "GatherV2", "Where"]

Tparams = TypeVariable("Tparams")
Tindices = TypeVariable("Tindices", dtypes.INDICES | {"int16"})


def check_indices(indices: Array, limits: int | tuple[int, ...], port_name: str = "indices") -> None:
    """Refuse an index outside `[0, limit)`; several limits apply along the last axis."""
    outside = (indices < 0) | (indices >= np.asarray(limits, np.int64))
    if outside.any():
        raise InvalidArgumentError(f"{port_name} holds {indices[outside][0]}, which is not within {limits}")


class GatherV2(Operation):
    """The slices of `params` along `axis` at `indices`; both share their first `batch_dims` axes."""

    params: Input = port(Tparams)
    indices: Input = port(Tindices)
    axis: Input = port(TypeVariable("Taxis", dtypes.INDICES), static=True)
    _: KW_ONLY
    batch_dims: int = 0
    output = output(Tparams)

    def axes(self, params_rank: int, indices_rank: int, axis: int) -> tuple[int, int]:
        """Return the number of batch axes, and the gathered axis counted from the front."""
        position = shapes.axis_of(axis, params_rank)
        batch = self.batch_dims + indices_rank * (self.batch_dims < 0)
        if not 0 <= batch <= min(position, indices_rank):
            raise InvalidArgumentError(f"batch_dims {self.batch_dims} must be within axis and the rank of indices")
        return batch, position

    def infer(self, params: Spec, indices: Spec, axis: Spec) -> Dims:
        batch, position = self.axes(params.rank, indices.rank, axis.integer("axis"))
        shared = shapes.merge("the batch axes of params and indices", params.dims[:batch], indices.dims[:batch])
        return (*(shared or ()), *params.dims[batch:position], *indices.dims[batch:], *params.dims[position + 1 :])

    def reference(self, params: Array, indices: Array, axis: Array) -> Array:
        batch, position = self.axes(params.ndim, indices.ndim, axis.item())
        shape = params.shape[:position] + indices.shape[batch:] + params.shape[position + 1 :]
        result = np.empty(shape, params.dtype)
        if prod(shape):
            check_indices(indices, params.shape[position])
            for row in np.ndindex(params.shape[:batch]):
                result[*row, ...] = np.take(params[*row, ...], indices[*row, ...], position - batch)
        return result


class GatherNd(Operation):
    """The slices of `params` whose leading coordinates lie along the last axis of `indices`."""

    params: Input = port(Tparams)
    indices: Input = port(Tindices)
    _: KW_ONLY
    bad_indices_policy: str = attr(default="", allowed=frozenset({"", "DEFAULT", "ERROR", "IGNORE"}))
    output = output(Tparams)

    def infer(self, params: Spec, indices: Spec) -> Dims:
        if self.bad_indices_policy == "IGNORE":
            raise UnimplementedError('bad_indices_policy "IGNORE" is not supported')
        if indices.rank == 0:
            raise InvalidArgumentError("indices must have at least one axis")
        if (depth := indices.dims[-1]) is None:
            raise NotKnown
        if depth > params.rank:
            raise InvalidArgumentError(f"indices has {depth} coordinates, but params has rank {params.rank}")
        return indices.dims[:-1] + params.dims[depth:]

    def reference(self, params: Array, indices: Array) -> Array:
        depth = indices.shape[-1]
        shape = indices.shape[:-1] + params.shape[depth:]
        if not prod(shape):
            return np.empty(shape, params.dtype)
        check_indices(indices, params.shape[:depth])
        return np.broadcast_to(params[*np.moveaxis(indices, -1, 0), ...], shape)


class Where(Operation):
    """The coordinates of the non-zero elements of `condition`, a row for each, in row-major order."""

    condition: Input = port(TypeVariable("T", dtypes.NUMBERS | dtypes.BOOL, np.bool_), wire="input")
    index = output(np.int64)

    def infer(self, condition: Spec) -> Dims:
        return (None, None if condition.shape is None else condition.rank)

    reference = staticmethod(np.argwhere)
