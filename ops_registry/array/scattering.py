"""Scatters, which write slices of a tensor by index."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from ops_registry import ops
from ops_registry.array.filling import zero_of
from ops_registry.array.gathering import NdIndexing, Tindices, check_indices
from ops_registry.array.shaping import as_int64, sizes_of, with_shape
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    NotKnown,
    Operand,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
)
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.math.division import toward_zero

__all__ = [
    "ScatterNd",
    "TensorScatterAdd",
    "TensorScatterMax",
    "TensorScatterMin",
    "TensorScatterSub",
    "TensorScatterUpdate",
]

T = TypeVariable("T")


class Scatter(NdIndexing, registered=False):
    """Base of the N-dimensional scatters, which write a slice of `updates` at each of `indices`, in order."""

    def checked(self, whole: Dims, indices: Spec, updates: Spec) -> Dims:
        """Return `whole`, once `updates` is known to fit a tensor of that shape."""
        with suppress(NotKnown):
            with_shape(updates, self.slices_shape(whole, indices), "updates")
        return whole


def _written(tensor: Array, indices: Array, updates: Array, combine: Callable[[Array, Array], Array]) -> Array:
    result = np.array(precise(tensor))
    if updates.size:
        check_indices(indices, tensor.shape[: indices.shape[-1]])
        for point in interruptible(np.ndindex(indices.shape[:-1])):
            place = result[*indices[point], ...]
            place[...] = np.asarray(combine(place, precise(updates[*point, ...])), place.dtype)
    return result


class ScatterNd(Scatter):
    """N-dimensional scatter-add of `updates` into zeros of the given `shape` (`tf.scatter_nd`).

    It is the gradient of `GatherNd`. The last axis of `indices`, of size `depth`, holds coordinates along the first
    `depth` axes of the output, and `updates` has the shape `indices.shape[:-1] + shape[depth:]`. Updates at the same
    coordinates are summed. A coordinate that is negative or too large is an error.
    """

    indices: Input = port(Tindices)
    updates: Input = port(T)
    shape: Input = port(Tindices, rank=1, static=True)
    output = output(T)

    def infer(self, indices: Spec, updates: Spec, shape: Spec) -> Dims:
        return self.checked(shape.sizes, indices, updates)

    def reference(self, indices: Array, updates: Array, shape: Array) -> Array:
        return _written(np.full(shape, zero_of(updates.dtype), updates.dtype), indices, updates, np.add)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"updates": ops.GatherNd(grad, self.indices)}


class TensorScatter(Scatter, registered=False):
    """Base of the scatters into a copy of `tensor`, which `combine` each slice with its update."""

    tensor: Input = port(T)
    indices: Input = port(TypeVariable("Tindices", dtypes.INDICES))
    updates: Input = port(T)
    output = output(T)

    combine: ClassVar[Callable[..., Any]]  # of a slice and its update

    def infer(self, tensor: Spec, indices: Spec, updates: Spec) -> Dims:
        return self.checked(tensor.dims, indices, updates)

    @classmethod
    def reference(cls, tensor: Array, indices: Array, updates: Array) -> Array:
        return _written(tensor, indices, updates, cls.combine)


class TensorScatterAdd(TensorScatter):
    """Scatter-add into a copy of `tensor` (`tf.tensor_scatter_nd_add`, like `np.add.at`).

    `indices` and `updates` are as in `ScatterNd`. Updates at the same coordinates are all added.
    """

    combine = np.add

    def gradient(self, grad: Tensor) -> Gradients:
        return {"tensor": grad, "updates": ops.GatherNd(grad, self.indices)}


class TensorScatterUpdate(TensorScatter):
    """Scatter assignment: a copy of `tensor` with some slices replaced (`tf.tensor_scatter_nd_update`).

    `indices` and `updates` are as in `ScatterNd`. Where coordinates repeat, the last update stays.
    """

    indices: Input = port(TypeVariable("Tindices", dtypes.INDICES | {"int16", "uint16"}))

    combine = staticmethod(lambda old, new: new)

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


class TensorScatterSub(TensorScatter):
    """Scatter-subtract from a copy of `tensor` (`tf.tensor_scatter_nd_sub`), with indices as in `ScatterNd`."""

    tensor: Input = port(TypeVariable("T", dtypes.NUMBERS))
    updates: Input = port("T")

    combine = np.subtract

    def expand(self) -> Operand:
        return TensorScatterAdd(self.tensor, self.indices, 0 - self.updates)


class TensorScatterExtreme(TensorScatter, registered=False):
    """Base of the scatter maximum and minimum."""

    tensor: Input = port(TypeVariable("T", dtypes.REALS))
    updates: Input = port("T")

    def gradient(self, grad: Tensor) -> Gradients:
        """Equal extremes share their gradient."""
        kept = ops.Cast(ops.Equal(self.tensor, self.output), DstT=grad.dtype)
        picked = ops.Cast(ops.Equal(self.updates, ops.GatherNd(self.output, self.indices)), DstT=grad.dtype)
        share = grad / TensorScatterAdd(kept, self.indices, picked)
        return {"tensor": kept * share, "updates": picked * ops.GatherNd(share, self.indices)}


class TensorScatterMax(TensorScatterExtreme):
    """Scatter-maximum into a copy of `tensor` (`tf.tensor_scatter_nd_max`), with indices as in `ScatterNd`."""

    combine = np.maximum


class TensorScatterMin(TensorScatterExtreme):
    """Scatter-minimum into a copy of `tensor` (`tf.tensor_scatter_nd_min`), with indices as in `ScatterNd`."""

    combine = np.minimum


class TensorScatterMul(TensorScatter, registered=False):
    """Scatter-multiply into a copy of `tensor`. Only variables have a public op for it."""

    combine = np.multiply


class TensorScatterDiv(TensorScatter, registered=False):
    """Scatter-divide into a copy of `tensor`, as `Div` divides. Whoever builds it must refuse an integer zero."""

    @staticmethod
    def combine(old: Array, new: Array) -> Array:
        return toward_zero(old, new) if dtypes.is_in(old.dtype, dtypes.INTEGERS) else old / new
