"""Ops that write slices by index."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    NotKnown,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
)
from ops_registry.filling import zero_of
from ops_registry.gathering import ByCoordinates, Tindices, check_indices
from ops_registry.shaping import as_int64, sizes_of, with_shape

__all__ = ["ScatterNd", "TensorScatterAdd", "TensorScatterUpdate"]

T = TypeVariable("T")


class Scatter(ByCoordinates, registered=False):
    """An op that writes a slice of `updates` at each of `indices`, in order."""

    def checked(self, whole: Dims, indices: Spec, updates: Spec) -> Dims:
        """Return `whole`, once `updates` is known to fit a tensor of that shape."""
        with suppress(NotKnown):
            with_shape(updates, self.slices_shape(whole, indices), "updates")
        return whole


def _written(tensor: Array, indices: Array, updates: Array, combine: Callable[[Array, Array], Array]) -> Array:
    result = np.array(precise(tensor))
    if updates.size:
        check_indices(indices, tensor.shape[: indices.shape[-1]])
        for point in np.ndindex(indices.shape[:-1]):
            place = result[*indices[point], ...]
            place[...] = combine(place, precise(updates[*point, ...]))
    return result


def _added(tensor: Array, indices: Array, updates: Array) -> Array:
    return _written(tensor, indices, updates, lambda old, new: np.asarray(old + new, old.dtype))


class ScatterNd(Scatter):
    """Zeros of the given `shape`, to which `updates` are added."""

    indices: Input = port(Tindices)
    updates: Input = port(T)
    shape: Input = port(Tindices, rank=1, static=True)
    output = output(T)

    def infer(self, indices: Spec, updates: Spec, shape: Spec) -> Dims:
        return self.checked(shape.sizes, indices, updates)

    def reference(self, indices: Array, updates: Array, shape: Array) -> Array:
        return _added(np.full(shape, zero_of(updates.dtype), updates.dtype), indices, updates)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"updates": ops.GatherNd(grad, self.indices)}


class TensorScatter(Scatter, registered=False):
    """A scatter into a copy of `tensor`."""

    tensor: Input = port(T)
    indices: Input = port(TypeVariable("Tindices", dtypes.INDICES))
    updates: Input = port(T)
    output = output(T)

    def infer(self, tensor: Spec, indices: Spec, updates: Spec) -> Dims:
        return self.checked(tensor.dims, indices, updates)


class TensorScatterAdd(TensorScatter):
    """`tensor`, to which `updates` are added."""

    reference = staticmethod(_added)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"tensor": grad, "updates": ops.GatherNd(grad, self.indices)}


class TensorScatterUpdate(TensorScatter):
    """`tensor` with `updates` in place of some slices. Where an index repeats, the last one stays."""

    indices: Input = port(TypeVariable("Tindices", dtypes.INDICES | {"int16", "uint16"}))

    def reference(self, tensor: Array, indices: Array, updates: Array) -> Array:
        return _written(tensor, indices, updates, lambda old, new: new)

    def gradient(self, grad: Tensor) -> Gradients:
        """An update that a later one overwrites has no effect, which TensorFlow's gradient overlooks."""
        indices = as_int64(self.indices)
        turns = ops.Reshape(ops.Range(0, ops.Size(self.updates, out_type=np.int64), 1), sizes_of(self.updates))
        last_turns = TensorScatterUpdate(ops.Fill(sizes_of(self.tensor), np.int64(0)), indices, turns)
        overwritten = ops.GatherNd(last_turns, indices) > turns
        return {
            "tensor": TensorScatterUpdate(grad, indices, ops.ZerosLike(self.updates)),
            "updates": ops.SelectV2(overwritten, 0, ops.GatherNd(grad, indices)),
        }
