"""Patch views: the pixels under a sliding window, as a strided view of the images (im2col without the copy)."""

from collections.abc import Sequence

from graphops.steps.buffers import Buffer, View
from ops_registry.nn.windows import Window, Windowed


def channels_last(op: Windowed, images: Buffer) -> View:
    return images.view().transposed(op.channels_last)


def _extent(window: Window) -> int:
    return (window.places - 1) * window.stride + (window.length - 1) * window.dilation + 1


def slid_over(canvas: View, windows: Sequence[Window]) -> View:
    batch, *strides, channel = canvas.strides
    shape = (canvas.shape[0], *(w.places for w in windows), canvas.shape[-1], *(w.length for w in windows))
    places = (window.stride * stride for window, stride in zip(windows, strides, strict=True))
    taps = (window.dilation * stride for window, stride in zip(windows, strides, strict=True))
    return View(canvas.buffer, shape, (batch, *places, channel, *taps), canvas.start)
