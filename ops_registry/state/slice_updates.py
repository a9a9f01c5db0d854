"""Ops that update the slices of a variable at some coordinates."""

from dataclasses import KW_ONLY
from typing import ClassVar

from ops_registry.array.scattering import (
    Scatter,
    TensorScatter,
    TensorScatterAdd,
    TensorScatterMax,
    TensorScatterMin,
    TensorScatterSub,
    TensorScatterUpdate,
)
from ops_registry.core import Array, Dims, Input, Operand, Spec, Tensor, TypeVariable, dtypes, port
from ops_registry.state.reference_variables import ReferenceWrite
from ops_registry.state.variables import VariableWrite, content_of

__all__ = [
    "ResourceScatterNdAdd",
    "ResourceScatterNdMax",
    "ResourceScatterNdMin",
    "ResourceScatterNdSub",
    "ResourceScatterNdUpdate",
    "ScatterNdAdd",
    "ScatterNdMax",
    "ScatterNdMin",
    "ScatterNdSub",
    "ScatterNdUpdate",
]


Tindices = TypeVariable("Tindices", dtypes.INDICES)


class SliceWrite(VariableWrite, Scatter, registered=False):
    """An update of the slices whose leading coordinates lie along the last axis of `indices`, in order."""

    scatter: ClassVar[type[TensorScatter]]

    def write(self, variable: Array, indices: Array, updates: Array) -> None:
        variable[...] = self.scatter.reference(variable, indices, updates)

    def updated(self, current: Tensor, *inputs: Tensor) -> Operand:
        return self.scatter(current, inputs[0], inputs[1], bad_indices_policy=self.bad_indices_policy)


class ResourceScatterNd(SliceWrite, registered=False):
    ref: Input = port(dtypes.resource)
    indices: Input = port(Tindices)
    updates: Input = port(TypeVariable("T"))
    _: KW_ONLY
    use_locking: bool = True

    def infer(self, ref: Spec, indices: Spec, updates: Spec) -> None:
        self.checked(content_of(ref, updates.dtype).dims, indices, updates)

    reference = SliceWrite.write


class ResourceScatterNdUpdate(ResourceScatterNd):
    """Replaces slices of a resource variable."""

    scatter = TensorScatterUpdate


class ResourceScatterNdAdd(ResourceScatterNd):
    """Adds to slices of a resource variable."""

    scatter = TensorScatterAdd


class ResourceScatterNdSub(ResourceScatterNd):
    """Subtracts from slices of a resource variable."""

    scatter = TensorScatterSub


class ResourceScatterNdMax(ResourceScatterNd):
    """Raises slices of a resource variable to the updates that are larger."""

    scatter = TensorScatterMax


class ResourceScatterNdMin(ResourceScatterNd):
    """Lowers slices of a resource variable to the updates that are smaller."""

    scatter = TensorScatterMin


class ReferenceScatterNd(SliceWrite, ReferenceWrite, registered=False):
    indices: Input = port(Tindices)
    updates: Input = port("T")

    def infer(self, ref: Spec, indices: Spec, updates: Spec) -> Dims:
        return self.checked(ref.dims, indices, updates)

    def reference(self, ref: Array, indices: Array, updates: Array) -> Array:
        self.write(ref, indices, updates)
        return ref


class ScatterNdUpdate(ReferenceScatterNd):
    """Replaces slices of a reference variable."""

    _: KW_ONLY
    use_locking: bool = True

    scatter = TensorScatterUpdate


class ScatterNdAdd(ReferenceScatterNd):
    """Adds to slices of a reference variable."""

    scatter = TensorScatterAdd


class ScatterNdSub(ReferenceScatterNd):
    """Subtracts from slices of a reference variable."""

    scatter = TensorScatterSub


class ScatterNdMax(ReferenceScatterNd):
    """Raises slices of a reference variable to the updates that are larger."""

    scatter = TensorScatterMax


class ScatterNdMin(ReferenceScatterNd):
    """Lowers slices of a reference variable to the updates that are smaller."""

    scatter = TensorScatterMin
