"""Space-to-depth and space-to-batch, which move blocks of pixels into the channel or batch axis, and their inverses."""

from dataclasses import KW_ONLY
from math import prod

import numpy as np

from ops_registry.array.filling import zero_of
from ops_registry.array.padding import Margins, cropped_size, margins_of, padded_with
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    UnimplementedError,
    attr,
    index_type,
    output,
    port,
    shapes,
)

__all__ = ["BatchToSpaceND", "DepthToSpace", "SpaceToBatchND", "SpaceToDepth"]

T = TypeVariable("T")


def _divided(size: shapes.Size, divisor: shapes.Size, what: str) -> shapes.Size:
    if size is None or divisor is None:
        return None
    if size % divisor:
        raise InvalidArgumentError(f"{what} is {size}, not a multiple of {divisor}")
    return size // divisor


def _in_each_block(offsets: tuple[int, ...], block_shape: list[int]) -> list[slice]:
    return [slice(offset, None, size) for offset, size in zip(offsets, block_shape, strict=True)]


class DepthBlocks(Operation, registered=False):
    """Base of `SpaceToDepth` and `DepthToSpace`. A subclass is written for NHWC, and NCHW is transposed to that."""

    input: Input = port(T, rank=4)
    _: KW_ONLY
    block_size: int
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW", "NCHW_VECT_C"}))
    output = output(T)

    def order(self) -> list[int]:
        """Return the axes of the batch, the height, the width and the channels."""
        return [self.data_format.index(letter) for letter in "NHWC"]

    def new_sizes(self, height: shapes.Size, width: shapes.Size, channels: shapes.Size) -> Dims:
        raise NotImplementedError

    def rearranged(self, images: Array) -> Array:
        raise NotImplementedError

    def infer(self, input: Spec) -> Dims:
        if self.data_format == "NCHW_VECT_C":
            raise UnimplementedError("data_format NCHW_VECT_C, which is for quantized tensors, is not supported")
        if self.block_size < 2:
            raise InvalidArgumentError(f"block_size must be at least 2, not {self.block_size}")
        batch, height, width, channels = (input.dims[axis] for axis in self.order())
        sizes = dict(zip("NHWC", (batch, *self.new_sizes(height, width, channels)), strict=True))
        return tuple(sizes[letter] for letter in self.data_format)

    def reference(self, input: Array) -> Array:
        return self.rearranged(input.transpose(self.order())).transpose(np.argsort(self.order()))


class SpaceToDepth(DepthBlocks):
    """Space-to-depth: moves each square block of pixels into the channels of one pixel (`tf.nn.space_to_depth`).

    With `b = block_size`, at least 2, `[batch, height, width, channels]` becomes
    `[batch, height / b, width / b, b * b * channels]`; `"NCHW"` has the channels second. The new channels are ordered
    by the row in the block, then the column, then the old channel. PyTorch's `pixel_unshuffle` puts the old channel
    first instead.
    """

    def new_sizes(self, height: shapes.Size, width: shapes.Size, channels: shapes.Size) -> Dims:
        side = self.block_size
        return _divided(height, side, "the height"), _divided(width, side, "the width"), channels and channels * side**2

    def rearranged(self, images: Array) -> Array:
        block = [self.block_size] * 2
        return np.concatenate([images[:, *_in_each_block(offsets, block)] for offsets in np.ndindex(*block)], -1)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": DepthToSpace(grad, block_size=self.block_size, data_format=self.data_format)}


class DepthToSpace(DepthBlocks):
    """Depth-to-space (pixel shuffle), the inverse of `SpaceToDepth` (`tf.nn.depth_to_space`).

    With `b = block_size`, at least 2, `[batch, height, width, channels]` becomes
    `[batch, height * b, width * b, channels / (b * b)]`; `"NCHW"` has the channels second. The input's channels are
    ordered by the row in the block, then the column, then the new channel. PyTorch's `pixel_shuffle` puts the new
    channel first instead.
    """

    def new_sizes(self, height: shapes.Size, width: shapes.Size, channels: shapes.Size) -> Dims:
        side = self.block_size
        return height and height * side, width and width * side, _divided(channels, side**2, "the number of channels")

    def rearranged(self, images: Array) -> Array:
        return _interleaved(np.split(images, self.block_size**2, -1), [self.block_size] * 2)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": SpaceToDepth(grad, block_size=self.block_size, data_format=self.data_format)}


def _interleaved(parts: list[Array], block_shape: list[int]) -> Array:
    """Return the array in whose blocks each of `parts` has one position."""
    shape = np.array(parts[0].shape)
    shape[1 : 1 + len(block_shape)] *= np.array(block_shape, int)
    result = np.empty(shape, parts[0].dtype)
    for part, offsets in zip(parts, np.ndindex(*block_shape), strict=True):
        result[:, *_in_each_block(offsets, block_shape)] = part
    return result


class BatchBlocks(Operation, registered=False):
    """Base of `SpaceToBatchND` and `BatchToSpaceND`, whose blocks lie along the axes that follow the batch axis."""

    input: Input = port(T)
    block_shape: Input = port(index_type("Tblock_shape"), rank=1, static=True)
    output = output(T)

    def infer(self, input: Spec, block_shape: Spec, margins: Spec) -> Dims:
        if block_shape.size is None:
            return (None,) * input.rank
        block = block_shape.sizes
        if any(side is not None and side < 1 for side in block):
            raise InvalidArgumentError(f"block_shape {shapes.show(block)} must be positive")
        if input.rank <= len(block):
            raise InvalidArgumentError(f"input must have more than {len(block)} axes, not {input.rank}")
        widths = margins_of(margins, len(block), self.schema.inputs[-1].name)
        batch = self.new_batch(input.dims[0], shapes.product(block))
        return (batch, *map(self.new_size, input.dims[1:], block, widths), *input.dims[1 + len(block) :])

    def new_batch(self, batch: shapes.Size, positions: shapes.Size) -> shapes.Size:
        raise NotImplementedError

    def new_size(self, size: shapes.Size, side: shapes.Size, margins: Margins) -> shapes.Size:
        raise NotImplementedError


class SpaceToBatchND(BatchBlocks):
    """Space-to-batch: moves the positions within spatial blocks into the batch axis (`tf.space_to_batch`).

    `block_shape` has a size for each of the `M` axes after the batch axis. Those axes are first padded with zeros by
    `paddings`, `[M, 2]`, to multiples of the block, and are then divided by it. The output holds one whole batch for
    each position within a block, in row-major order. TensorFlow builds dilated convolutions from it.
    """

    paddings: Input = port(index_type("Tpaddings"), rank=2, static=True)

    def new_batch(self, batch: shapes.Size, positions: shapes.Size) -> shapes.Size:
        return shapes.product((batch, positions))

    def new_size(self, size: shapes.Size, side: shapes.Size, margins: Margins) -> shapes.Size:
        return _divided(shapes.total((size, *margins)), side, "a padded size")

    def reference(self, input: Array, block_shape: Array, paddings: Array) -> Array:
        block = block_shape.tolist()
        everywhere = np.pad(paddings, [(1, input.ndim - 1 - len(block)), (0, 0)])
        padded = padded_with(zero_of(input.dtype), input, everywhere)
        return np.concatenate([padded[:, *_in_each_block(offsets, block)] for offsets in np.ndindex(*block)])

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": BatchToSpaceND(grad, self.block_shape, self.paddings)}


class BatchToSpaceND(BatchBlocks):
    """Batch-to-space, the inverse of `SpaceToBatchND` (`tf.batch_to_space`).

    The batch axis is divided by the product of `block_shape`, and interleaved into the `M` axes that follow it.
    `crops`, `[M, 2]`, then says how much to remove from the start and the end of each.
    """

    crops: Input = port(index_type("Tcrops"), rank=2, static=True)

    def new_batch(self, batch: shapes.Size, positions: shapes.Size) -> shapes.Size:
        return _divided(batch, positions, "the batch size")

    def new_size(self, size: shapes.Size, side: shapes.Size, margins: Margins) -> shapes.Size:
        return cropped_size(shapes.product((size, side)), margins, "crops")

    def reference(self, input: Array, block_shape: Array, crops: Array) -> Array:
        block = block_shape.tolist()
        whole = _interleaved(np.split(input, prod(block)), block)
        return whole[:, *(slice(before, -after or None) for before, after in crops.tolist())]

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": SpaceToBatchND(grad, self.block_shape, self.crops)}
