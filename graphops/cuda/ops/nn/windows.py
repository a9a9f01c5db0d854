"""Padding images for the patch views of `steps/views/windows.py`: `[batch, *places, channels, *taps]`."""

from collections.abc import Sequence

import numpy as np

from graphops.cuda.tape.writer import GpuWriter
from graphops.steps.buffers import View
from graphops.steps.views.movement import spread
from graphops.steps.views.windows import extent, overhangs, slid_over
from ops_registry.core.sizes import maximum
from ops_registry.nn.windows import Window


def new_canvas(tape: GpuWriter, like: View, windows: Sequence[Window], value: float) -> tuple[View, View]:
    """Return images with margins for every window, all filled with `value`, and their part within the margins."""
    sizes = [maximum(extent(window), window.before + window.size) for window in windows]
    canvas = tape.allocate(like.buffer.dtype, (like.shape[0], *sizes, like.shape[-1])).view()
    spread(tape, tape.constant(np.array(value, like.buffer.dtype)), canvas)
    inner = canvas.indexed([slice(None), *(slice(window.before, window.before + window.size) for window in windows)])
    return canvas, inner


def padded(tape: GpuWriter, images: View, windows: Sequence[Window], padding: float = 0) -> View:
    canvas, inner = new_canvas(tape, images, windows, padding)
    tape.copy(images, inner)
    return canvas


def patches(tape: GpuWriter, images: View, windows: Sequence[Window], padding: float = 0) -> View:
    """Return the patch view of images. It copies them only if a window reaches into the padding."""
    return slid_over(padded(tape, images, windows, padding) if overhangs(windows) else images, windows)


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
    canvas, inner = new_canvas(tape, results, spaced, 0)
    tape.copy(results, inner.indexed([slice(None), *(slice(None, None, window.stride) for window in windows)]))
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
