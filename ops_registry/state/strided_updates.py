"""Assignment to a strided slice of a variable."""

from ops_registry.array.slicing import Index, Strided, TensorStridedSliceUpdate
from ops_registry.core import Array, Dims, Input, Operand, Spec, Tensor, TypeVariable, dtypes, output, port
from ops_registry.core.operation import detached
from ops_registry.state.variables import VariableWrite, content_of

__all__ = ["ResourceStridedSliceAssign", "StridedSliceAssign"]


class StridedWrite(VariableWrite, Strided, registered=False):
    """Base of the slice assignments, which apply `TensorStridedSliceUpdate` to a variable."""

    ref: Input = port(TypeVariable("T"))
    begin: Input = port(Index, rank=1, static=True)
    end: Input = port(Index, rank=1, static=True)
    strides: Input = port(Index, rank=1, static=True)
    value: Input = port(TypeVariable("T"))

    @property
    def _on_tensors(self) -> TensorStridedSliceUpdate:
        return detached(TensorStridedSliceUpdate, **self.masks())

    def write(self, variable: Array, *inputs: Array) -> None:
        variable[...] = self._on_tensors.reference(variable, *inputs)

    def updated(self, current: Tensor, *inputs: Tensor) -> Operand:
        return TensorStridedSliceUpdate(current, *inputs, **self.masks())


class ResourceStridedSliceAssign(StridedWrite):
    """Slice assignment to a resource variable: broadcasts `value` over a slice given as in `StridedSlice`."""

    ref: Input = port(dtypes.resource)

    def infer(self, ref: Spec, *inputs: Spec) -> None:
        self._on_tensors.infer(content_of(ref, inputs[-1].dtype), *inputs)

    reference = StridedWrite.write


class StridedSliceAssign(StridedWrite):
    """Slice assignment to a reference variable: broadcasts `value` over a slice given as in `StridedSlice`."""

    output_ref = output("T")

    no_gradient = "it changes a variable"

    def infer(self, *inputs: Spec) -> Dims:
        return self._on_tensors.infer(*inputs)

    def reference(self, ref: Array, *inputs: Array) -> Array:
        self.write(ref, *inputs)
        return ref
