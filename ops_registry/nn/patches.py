"""Patch extraction (im2col) from images and volumes."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.array.filling import zero_of
from ops_registry.array.shaping import sizes_of
from ops_registry.core import (
    Array,
    Dims,
    Input,
    IntsAttr,
    Operand,
    Spec,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.nn.window_indices import WindowIndices
from ops_registry.nn.windows import SlidingWindowOp, placements

__all__ = ["ExtractImagePatches", "ExtractVolumePatches"]


class PatchExtraction(SlidingWindowOp, registered=False):
    """Base of the ops that flatten each window into the last axis of their output, with zeros for padding."""

    _: KW_ONLY
    ksizes: IntsAttr = attr()
    patches = output("T")

    def infer(self, images: Spec) -> Dims:
        dims, lengths = images.dims, self.spatial("ksizes")
        return (dims[0], *self.places(dims[1:-1], lengths), shapes.product([*lengths, dims[-1]]))

    def reference(self, images: Array) -> Array:
        shape, lengths = np.array(self.infer(Spec(images.dtype, images.shape))), self.spatial("ksizes")
        patches = np.zeros((*shape[:-1], *lengths, images.shape[-1]), images.dtype)
        for place, pixels, taps in placements(self.windows(images.shape[1:-1], lengths)):
            patches[*place, *taps] = images[pixels]
        return patches.reshape(shape)

    def expand(self) -> Operand:
        [images] = self.input_tensors
        windows = WindowIndices(self, images, self.spatial("ksizes"))
        patches: Operand = windows.patches()
        if self.padding == "SAME":
            patches = ops.SelectV2(windows.inside[..., None], patches, zero_of(images.dtype))
        return ops.Reshape(patches, [sizes_of(images)[0], *windows.places, windows.taps * windows.channels])


class ExtractImagePatches(PatchExtraction):
    """Patch extraction (im2col) from a batch of images (`tf.image.extract_patches`, like PyTorch's `unfold`).

    `images` is `[batch, height, width, channels]`. `ksizes`, `strides` and `rates`, the spacing of a patch's pixels,
    are `[1, rows, columns, 1]`. The output is `[batch, out_height, out_width, rows * columns * channels]`: each patch
    flattened row by row, with the channels innermost. `padding` works as in `Conv2D`, and adds zeros.
    """

    images: Input = port(TypeVariable("T", dtypes.NUMBERS | dtypes.BOOL), rank=4)
    _: KW_ONLY
    rates: IntsAttr = attr()


class ExtractVolumePatches(PatchExtraction):
    """Patch extraction from a batch of volumes (`tf.extract_volume_patches`).

    `input` is `[batch, planes, height, width, channels]`, and `ksizes` and `strides` are
    `[1, planes, rows, columns, 1]`. Each patch is flattened into the last axis of the output, with the channels
    innermost. Padding adds zeros.
    """

    input: Input = port(TypeVariable("T", dtypes.REALS), rank=5)

    centers_windows = True

    @property
    def axes(self) -> str:
        return "NDHWC"
