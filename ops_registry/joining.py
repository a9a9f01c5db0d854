"""Ops that join tensors along an axis, or take them apart."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    Inputs,
    InvalidArgumentError,
    NotKnown,
    Operation,
    Spec,
    TypeVariable,
    index_type,
    output,
    outputs,
    port,
    shapes,
)

__all__ = ["ConcatV2", "Pack", "Split", "Unpack"]

T = TypeVariable("T")


class ConcatV2(Operation):
    """Two or more `values` joined along an axis that they have."""

    values: Inputs = port(T, count="N")
    axis: Input = port(index_type("Tidx"), static=True)
    output = output(T)

    moves_elements = True

    def infer(self, values: tuple[Spec, ...], axis: Spec) -> Dims:
        if len(values) < 2:
            raise InvalidArgumentError("values must hold at least two tensors")
        known = [spec.shape for spec in values if spec.shape is not None]
        rank = shapes.merge_size("the ranks of values", *map(len, known))
        if rank is None:
            raise NotKnown
        if not axis.has_value:
            return (None,) * rank
        position = shapes.axis_of(axis.integer("axis"), rank)
        others = shapes.merge(
            f"the shapes of values, apart from axis {position},", *(shapes.with_size(s, position, None) for s in known)
        )
        length = shapes.total(shape[position] for shape in known) if len(known) == len(values) else None
        return shapes.with_size(others or (), position, length)

    def reference(self, values: tuple[Array, ...], axis: Array) -> Array:
        return np.concatenate(values, axis.item())


class Pack(Operation):
    """`values` of one shape stacked along a new axis."""

    values: Inputs = port(T, count="N")
    _: KW_ONLY
    axis: int = 0
    output = output(T)

    moves_elements = True

    def infer(self, values: tuple[Spec, ...]) -> shapes.Shape:
        shape = shapes.merge("the shapes of values", *(spec.shape for spec in values))
        if shape is None:
            return None
        position = shapes.axis_of(self.axis, len(shape) + 1)
        return (*shape[:position], len(values), *shape[position:])

    def reference(self, values: tuple[Array, ...]) -> Array:
        return np.stack(values, self.axis)


class Unpack(Operation):
    """The `num` slices of `value` along an axis, without that axis."""

    value: Input = port(T)
    _: KW_ONLY
    num: int
    axis: int = 0
    output = outputs(T, count="num")

    moves_elements = True

    def infer(self, value: Spec) -> list[Dims]:
        position = shapes.axis_of(self.axis, value.rank)
        shapes.merge_size(f"num and axis {position} of value", self.num, value.dims[position])
        return [value.dims[:position] + value.dims[position + 1 :]] * self.num

    def reference(self, value: Array) -> list[Array]:
        return list(np.moveaxis(value, self.axis, 0))


class Split(Operation):
    """`value` cut into `num_split` equal parts along an axis."""

    axis: Input = port(np.int32, static=True, wire="split_dim")
    value: Input = port(T)
    _: KW_ONLY
    num_split: int
    output = outputs(T, count="num_split")

    def infer(self, axis: Spec, value: Spec) -> list[Dims]:
        if self.num_split < 1:
            raise InvalidArgumentError(f"num_split must be positive, not {self.num_split}")
        if not axis.has_value:
            return [(None,) * value.rank] * self.num_split
        position = shapes.axis_of(axis.integer("axis"), value.rank)
        size = value.dims[position]
        if size and size % self.num_split:
            raise InvalidArgumentError(f"axis {position} of value has size {size}, not a multiple of {self.num_split}")
        return [shapes.with_size(value.dims, position, size and size // self.num_split)] * self.num_split

    def reference(self, axis: Array, value: Array) -> list[Array]:
        return np.split(value, self.num_split, axis.item())
