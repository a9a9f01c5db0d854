"""Patch views: the pixels under a sliding window, as a strided view of the images (im2col without the copy)."""

from collections.abc import Sequence

from graphops.steps.buffers import Buffer, View
from ops_registry.core.sizes import guard_if_equal, maximum
from ops_registry.nn.windows import Window, Windowed


def channels_last(op: Windowed, images: Buffer) -> View:
    """Return images that are in the op's data format as `[batch, *spatial, channels]`."""
    return images.view().transposed(op.channels_last)


def extent(window: Window) -> int:
    """Return the number of pixels, padding included, from the first tap of the first place to the last of the last."""
    return (window.places - 1) * window.stride + (window.length - 1) * window.dilation + 1


def overhangs(windows: Sequence[Window]) -> bool:
    """Return whether any tap may lie on padding."""
    widths = (maximum(abs(window.before), extent(window) - window.size) for window in windows)
    return not guard_if_equal(sum(widths), 0)


def slid_over(canvas: View, windows: Sequence[Window]) -> View:
    """Return the patches of images that already hold their padding, as `[batch, *places, channels, *taps]`."""
    batch, *strides, channel = canvas.strides
    shape = (canvas.shape[0], *(w.places for w in windows), canvas.shape[-1], *(w.length for w in windows))
    places = (window.stride * stride for window, stride in zip(windows, strides, strict=True))
    taps = (window.dilation * stride for window, stride in zip(windows, strides, strict=True))
    return View(canvas.buffer, shape, (batch, *places, channel, *taps), canvas.start)
