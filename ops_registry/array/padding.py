"""Padding with a constant or with a mirror image."""

from dataclasses import KW_ONLY
from typing import Any, TypeAlias

import numpy as np

from ops_registry import ops
from ops_registry.array.filling import sum_of_all, zero_of
from ops_registry.array.shaping import as_int64, sizes_of, with_shape
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    index_type,
    output,
    port,
    precise,
    shapes,
)

__all__ = ["MirrorPad", "MirrorPadGrad", "Pad", "PadV2"]

T = TypeVariable("T")

Margins: TypeAlias = tuple[shapes.Size, shapes.Size]


def margins_of(spec: Spec, count: shapes.Size, port_name: str) -> list[Margins]:
    """Return how much goes before and after each of `count` axes."""
    sizes = with_shape(spec, (count, 2), port_name).sizes
    if any(size is not None and size < 0 for size in sizes):
        raise InvalidArgumentError(f"{port_name} {shapes.show(sizes)} must not be negative")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def cropped_size(size: shapes.Size, margins: Margins, port_name: str) -> shapes.Size:
    """Return what is left of an axis without its margins."""
    removed = shapes.total(margins)
    if size is None or removed is None:
        return None
    if removed > size:
        raise InvalidArgumentError(f"{port_name} {shapes.show(margins)} take more than an axis of size {size} has")
    return size - removed


def padded_with(value: Array, input: Array, paddings: Array) -> Array:
    """Return `input` in a border of `value`, which NumPy's `pad` cannot do for every dtype and rank."""
    axes = list(zip(input.shape, paddings.tolist(), strict=True))
    result = np.full([size + sum(margins) for size, margins in axes], value, input.dtype)
    inside: list[Any] = [slice(before, before + size) for size, (before, _) in axes]
    result[*inside, ...] = input
    return result


class PaddingOp(Operation, registered=False):
    """Base of the padding ops, whose `paddings` hold the widths before and after each axis of `input`."""

    input: Input = port(T)
    paddings: Input = port(index_type("Tpaddings"), rank=2, static=True)
    output = output(T)

    def infer(self, input: Spec, paddings: Spec, *value: Spec) -> Dims:
        margins = margins_of(paddings, None if input.shape is None else input.rank, "paddings")
        return tuple(map(self.new_size, input.shape or (None,) * len(margins), margins))

    def new_size(self, size: shapes.Size, margins: Margins) -> shapes.Size:
        """Return the output's size along one axis."""
        return shapes.total((size, *margins))

    def inside(self, grad: Tensor) -> Operand:
        """Return the part of the output's gradient that lies where `input` does."""
        return ops.Slice(grad, as_int64(self.paddings)[:, 0], sizes_of(self.input))


class Pad(PaddingOp):
    """Zero padding (`tf.pad`, `np.pad`).

    `paddings` is `[rank, 2]`: row `i` says how many elements go before and after axis `i`, and none is negative.
    Strings are padded with empty strings.
    """

    def reference(self, input: Array, paddings: Array) -> Array:
        return padded_with(zero_of(input.dtype), input, paddings)

    def expand(self) -> Operand:
        return PadV2(self.input, self.paddings, zero_of(self.input.dtype))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": self.inside(grad)}


class PadV2(PaddingOp):
    """Constant padding: `Pad`, with the scalar `constant_values` in place of zero."""

    constant_values: Input = port(T, rank=0)

    def reference(self, input: Array, paddings: Array, constant_values: Array) -> Array:
        return padded_with(constant_values, input, paddings)

    def gradient(self, grad: Tensor) -> Gradients:
        in_border = PadV2(ops.Fill(sizes_of(self.input), False), self.paddings, True)
        return {"input": self.inside(grad), "constant_values": sum_of_all(ops.SelectV2(in_border, grad, 0))}


class Mirroring(PaddingOp, registered=False):
    """Base of `MirrorPad` and its gradient. The mirror image repeats the edge for SYMMETRIC, but not for REFLECT."""

    _: KW_ONLY
    mode: str = attr(allowed=frozenset({"REFLECT", "SYMMETRIC"}))

    @property
    def skipped(self) -> int:
        """The number of elements at each edge that have no image."""
        return int(self.mode == "REFLECT")

    def check_margins(self, size: shapes.Size, margins: Margins) -> None:
        """Refuse a border wider than what an axis of this size has to mirror."""
        if size is not None and any(width and width > size - self.skipped for width in margins):
            raise InvalidArgumentError(f"paddings {shapes.show(margins)} are too wide to mirror an axis of size {size}")

    def sources(self, size: int, margins: list[int]) -> Array:
        """Return, for each position of a padded axis, the position that it shows."""
        return np.pad(np.arange(size), margins, "reflect" if self.skipped else "symmetric")


class MirrorPad(Mirroring):
    """Reflection or symmetric padding (`tf.pad` and `np.pad` with those modes). `paddings` is as in `Pad`.

    Padded by 2 in front, `[1, 2, 3]` becomes `[3, 2, 1, 2, 3]` with `"REFLECT"`, and `[2, 1, 1, 2, 3]` with
    `"SYMMETRIC"`, which repeats the edge. A width is at most the size of its axis, or one less for `"REFLECT"`.
    """

    def new_size(self, size: shapes.Size, margins: Margins) -> shapes.Size:
        self.check_margins(size, margins)
        return super().new_size(size, margins)

    def reference(self, input: Array, paddings: Array) -> Array:
        return np.asarray(input[np.ix_(*map(self.sources, input.shape, paddings.tolist()))], input.dtype)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": MirrorPadGrad(grad, self.paddings, mode=self.mode)}


class MirrorPadGrad(Mirroring):
    """Gradient of `MirrorPad`: `input` without its border, each element of which is added to the one it mirrors."""

    input: Input = port(TypeVariable("T", dtypes.NUMBERS))

    def new_size(self, size: shapes.Size, margins: Margins) -> shapes.Size:
        inner = cropped_size(size, margins, "paddings")
        self.check_margins(inner, margins)
        return inner

    def reference(self, input: Array, paddings: Array) -> Array:
        terms, shape = precise(input), (input.shape - paddings.sum(1)).astype(int).tolist()
        result = np.zeros(shape, terms.dtype)
        np.add.at(result, np.ix_(*map(self.sources, shape, paddings.tolist())), terms)
        return result

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": MirrorPad(grad, self.paddings, mode=self.mode)}
