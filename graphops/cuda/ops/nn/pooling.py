"""Pools and their gradients."""

from collections.abc import Sequence
from math import prod

import numpy as np

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import FULL_FLOATS, FULL_REALS, binds, lowers, on
from graphops.cuda.ops.math.folding import Folder
from graphops.cuda.ops.nn.windows import new_canvas, padded, patches, sources
from graphops.cuda.tape.writer import GpuWriter, walk
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer, View
from graphops.steps.dispatch import Bind
from graphops.steps.views.movement import clear
from graphops.steps.views.windows import channels_last, slid_over
from ops_registry import ops
from ops_registry.core.dtypes import DType
from ops_registry.core.sizes import maximum, minimum
from ops_registry.math.reductions import value_range
from ops_registry.nn.pooling import Pooling
from ops_registry.nn.windows import Window

_MAXIMA, _MAXIMA_GRADS = (ops.MaxPool, ops.MaxPool3D), (ops.MaxPoolGrad, ops.MaxPool3DGrad)
_MEANS, _MEANS_GRADS = (ops.AvgPool, ops.AvgPool3D), (ops.AvgPoolGrad, ops.AvgPool3DGrad)

lowers(*_MAXIMA, *_MAXIMA_GRADS, *_MEANS, *_MEANS_GRADS)(widen_halves)


def _windows(op: Pooling, images: View) -> list[Window]:
    """Return the windows without the taps that never lie on an image, of which there may be any number."""
    trimmed = []
    for window in op.windows(images.shape[1:-1], op.spatial("ksize")):
        first = maximum(0, window.before - (window.places - 1) * window.stride)
        length = minimum(window.length, window.before + window.size) - first
        trimmed.append(window._replace(length=length, before=window.before - first))
    return trimmed


def _shares(tape: GpuWriter, windows: Sequence[Window], dtype: DType) -> View:
    """Return one image of one channel, with the reciprocal of the number of pixels at each place."""
    out = tape.allocate(dtype, (1, *(window.places for window in windows), 1))
    fields, kernel = (
        [field for window in reversed(windows) for field in window],
        tape.driver.load("nn.pooling.shares", dtype=dtype),
    )
    tape.call(kernel, out.count, count=out.count, windows=fields, rank=len(windows), out=out)
    return out.view()


@binds(*_MAXIMA, when=on(FULL_REALS))
def maxima(op: Pooling, driver: Driver) -> Bind:
    lowest = value_range(op.output.dtype)[0]
    folder = Folder(driver, op.output.dtype, "Maximum", lowest)

    def bind(tape: GpuWriter, input: Buffer, out: Buffer) -> None:
        if out.count:
            images = channels_last(op, input)
            folder.fold(tape, patches(tape, images, _windows(op, images), lowest), channels_last(op, out))

    return bind


@binds(*_MEANS, when=on(FULL_FLOATS))
def means(op: Pooling, driver: Driver) -> Bind:
    folder = Folder(driver, op.output.dtype)

    def bind(tape: GpuWriter, input: Buffer, out: Buffer) -> None:
        if out.count:
            windows = _windows(op, images := channels_last(op, input))
            pixels = patches(tape, images, windows)
            shares = _shares(tape, windows, out.dtype).indexed([slice(None)] * op.rank + [None] * len(windows))
            folder.fold(tape, pixels, channels_last(op, out), shares.broadcast(pixels.shape))

    return bind


@binds(*_MEANS_GRADS, when=on(FULL_FLOATS, port=1))
def means_gradient(op: Pooling, driver: Driver) -> Bind:
    folder = Folder(driver, op.output.dtype)

    def bind(tape: GpuWriter, orig_input_shape: Buffer, grad: Buffer, out: Buffer) -> None:
        if not grad.count:
            clear(tape, out)
            return
        windows = _windows(op, images := channels_last(op, out))
        grads = sources(tape, channels_last(op, grad), windows)
        folder.fold(
            tape, grads, images, sources(tape, _shares(tape, windows, out.dtype), windows).broadcast(grads.shape)
        )

    return bind


@binds(*_MAXIMA_GRADS, when=on(FULL_FLOATS))
def maxima_gradient(op: Pooling, driver: Driver) -> Bind:
    kernel, rank = driver.load("math.reductions.route_to_maxima", dtype=op.output.dtype), op.rank

    def bind(tape: GpuWriter, orig_input: Buffer, orig_output: Buffer, grad: Buffer, out: Buffer) -> None:
        if not grad.count:
            clear(tape, out)
            return
        windows, grads = _windows(op, images := channels_last(op, orig_input)), channels_last(op, grad)
        pixels, (sums, result) = slid_over(padded(tape, images, windows), windows), new_canvas(tape, images, windows, 0)
        ones = tape.constant(np.array(1, np.uint8)).view().broadcast((1, *images.shape[1:-1], 1))
        is_real = slid_over(padded(tape, ones, windows), windows).broadcast(pixels.shape)
        tape.call(
            kernel,
            grad.count,
            count=grad.count,
            images=pixels,
            is_real=is_real,
            grads=grads,
            out=sums,
            kept=walk(grads.shape, pixels.strides[:rank], is_real.strides[:rank], grads.strides),
            window=walk(pixels.shape[rank:], pixels.strides[rank:], is_real.strides[rank:]),
            taps=prod(pixels.shape[rank:]),
        )
        tape.copy(result, channels_last(op, out))

    return bind
