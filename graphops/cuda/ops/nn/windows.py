"""Sliding windows: as patch views for products, `[batch, *places, channels, *taps]`, or for `kernels/sliding.py`."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.driver.interface import GpuKernel
from graphops.cuda.tape.writer import GpuWriter
from graphops.steps.buffers import Buffer, View
from graphops.steps.views.movement import zeros
from graphops.steps.views.windows import channels_last, extent, overhangs, slid_over
from ops_registry.core.sizes import maximum
from ops_registry.nn.convolution import Convolutional
from ops_registry.nn.windows import Window

LIMIT = 2**31
"""Of the numbers that sliding kernels and cuDNN count in."""

_NO_AXIS = Window(size=1, places=1, length=1, stride=1, dilation=1, before=0)


class Operands(NamedTuple):
    """The three tensors of a convolution, any of which may be the result. `filter` is `[*taps, depth, outputs]`."""

    op: Convolutional
    images: Buffer
    filter: View
    convolved: Buffer
    windows: list[Window]

    @property
    def channels(self) -> int:
        return channels_last(self.op, self.images).shape[-1]


def _canvas(tape: GpuWriter, images: View, windows: Sequence[Window], spacings: Sequence[int]) -> View:
    """Return a copy of images with margins of zeros for every window, and with their pixels so far apart."""
    sizes = [maximum(extent(window), window.before + window.size) for window in windows]
    canvas = zeros(tape, images.buffer.dtype, (images.shape[0], *sizes, images.shape[-1])).view()
    inner = (slice(w.before, w.before + w.size, spacing) for w, spacing in zip(windows, spacings, strict=True))
    tape.copy(images, canvas.indexed([slice(None), *inner]))
    return canvas


def patches(tape: GpuWriter, images: View, windows: Sequence[Window]) -> View:
    """Return the patch view of images. It copies them only if a window reaches into the padding."""
    return slid_over(_canvas(tape, images, windows, [1] * len(windows)) if overhangs(windows) else images, windows)


def sources(tape: GpuWriter, results: View, windows: Sequence[Window]) -> View:
    """Return the patch view of a transposed convolution.

    For each pixel and tap, it holds the result of the place where that tap lies on that pixel, or else zero.
    """
    spans = [(window.length - 1) * window.dilation for window in windows]
    spaced = [
        Window(
            maximum(0, (window.places - 1) * window.stride + 1),
            window.before + window.size,
            window.length,
            1,
            window.dilation,
            span,
        )
        for window, span in zip(windows, spans, strict=True)
    ]
    canvas = _canvas(tape, results, spaced, [window.stride for window in windows])
    pixels = (slice(window.before, None) for window in windows)
    return slid_over(canvas, spaced).indexed(
        [slice(None), *pixels, slice(None), *[slice(None, None, -1)] * len(windows)]
    )


def split(view: View, axis: int, groups: int) -> View:
    """Cut an axis into so many groups, and what each holds."""
    buffer, shape, strides, start = view
    size = shape[axis] // groups
    shape, strides = (
        (*shape[:axis], groups, size, *shape[axis + 1 :]),
        (*strides[:axis], size * strides[axis], *strides[axis:]),
    )
    return View(buffer, shape, strides, start)


def may_slide(windows: Sequence[Window], batch: int, channels: int, itemsize: int) -> bool:
    """Return whether the sliding kernels can count the vectors of these images and of their places."""
    return batch * vectors_in_image(windows, channels, itemsize) < LIMIT


def vectors_in_image(windows: Sequence[Window], channels: int, itemsize: int) -> int:
    pixels = prod(maximum(extent(window), window.before + window.size) for window in windows)
    return pixels * vectors_in(channels, itemsize)


def vectors_in(channels: int, itemsize: int) -> int:
    return -(-channels // (VECTOR_BYTES // itemsize))


def slide(
    tape: GpuWriter, kernel: GpuKernel, windows: Sequence[Window], channels: int, out: Buffer | View, **arguments: Any
) -> None:
    """Launch a kernel with a thread for each vector of the channels of each pixel of `out`.

    A vector has 16 bytes of the first tensor that the kernel reads.
    """
    if elements := prod(out.shape):
        read = np.dtype(kernel.parameters[1].dtype)
        count = elements // channels * vectors_in(channels, read.itemsize)
        axes = [field for window in (*[_NO_AXIS] * (3 - len(windows)), *windows) for field in window]
        tape.call(kernel, count, count=count, out=out, channels=channels, axes=axes, **arguments)
