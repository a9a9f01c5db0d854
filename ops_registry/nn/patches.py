"""Laying the pixels of each window side by side."""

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
    """Gives `[batch, *places, taps * channels]`, with zeros for padding."""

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
    """The pixels of each window of images, row by row, along the last axis. They are `rates` apart."""

    images: Input = port(TypeVariable("T", dtypes.NUMBERS | dtypes.BOOL), rank=4)
    _: KW_ONLY
    rates: IntsAttr = attr()


class ExtractVolumePatches(PatchExtraction):
    """The pixels of each window of volumes, plane by plane, along the last axis."""

    input: Input = port(TypeVariable("T", dtypes.REALS), rank=5)

    centers_windows = True

    @property
    def axes(self) -> str:
        return "NDHWC"
