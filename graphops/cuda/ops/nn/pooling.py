"""Pools and their gradients."""

from math import prod
from typing import Any

import numpy as np

from graphops.cuda.driver.interface import Driver, GpuKernel
from graphops.cuda.ops.dispatch import binds, lowers, on
from graphops.cuda.ops.math.folding import Folder
from graphops.cuda.ops.nn.windows import LIMIT, slide, vectors_in_image
from graphops.cuda.tape.writer import GpuWriter, word_dtype
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.nn import BorderedPool
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from graphops.steps.views.windows import channels_last, overhangs, slid_over
from ops_registry import UnimplementedError, ops
from ops_registry.core import dtypes
from ops_registry.core.sizes import maximum, minimum
from ops_registry.math.reductions import value_range
from ops_registry.nn.pooling import MaximumPool, Pool, Pooling
from ops_registry.nn.windows import Window

_MAXIMA, _MAXIMA_GRADS = (ops.MaxPool, ops.MaxPool3D), (ops.MaxPoolGrad, ops.MaxPool3DGrad)
_MEANS, _MEANS_GRADS = (ops.AvgPool, ops.AvgPool3D), (ops.AvgPoolGrad, ops.AvgPool3DGrad)
_MOST_TAPS = 128  # that one thread should take


def _is_large(op: Pooling) -> bool:
    return prod(op.ksize) > _MOST_TAPS


@lowers(*_MAXIMA, *_MAXIMA_GRADS, *_MEANS)
def widen_if_needed(op: Pooling, driver: Driver) -> Replacement:
    is_mixed = len({tensor.dtype for tensor in op.input_tensors}) > 1
    return widen_halves(op, driver) if _is_large(op) or is_mixed else None


def _windows(op: Pooling, images: Buffer) -> list[Window]:
    """Return the windows without the taps that never lie on an image, of which there may be any number."""
    trimmed = []
    for window in op.windows(channels_last(op, images).shape[1:-1], op.spatial("ksize")):
        first = maximum(0, window.before - (window.places - 1) * window.stride)
        length = minimum(window.length, window.before + window.size) - first
        trimmed.append(window._replace(length=length, before=window.before - first))
    return trimmed


def _slide(op: Pooling, tape: GpuWriter, kernel: GpuKernel, windows: list[Window], out: Buffer, **others: Any) -> None:
    """If the channels come first, each is an image of its own. A batch too large to count takes several launches."""
    images, channels = (out.shape[0], out.shape[-1]) if op.data_format.endswith("C") else (prod(out.shape[:2]), 1)
    each = vectors_in_image(windows, channels, out.dtype.itemsize)
    if images * each < LIMIT:
        slide(tape, kernel, windows, channels, out, **others)
        return
    if each >= LIMIT:
        raise UnimplementedError(f"a pool on a GPU takes images of fewer than {LIMIT} vectors of channels")
    step = (LIMIT - 1) // each
    for first in range(0, images, step):
        parts = {
            name: value.view((images, value.count // images)).indexed([slice(first, first + step)])
            for name, value in (others | {"out": out}).items()
            if isinstance(value, Buffer)
        }
        slide(tape, kernel, windows, channels, **others | parts)


@binds(*_MAXIMA, *_MEANS, BorderedPool, when=on(dtypes.REALS))
def pool(op: Pool | BorderedPool, driver: Driver) -> Bind:
    """A large window, such as a whole image, is shared among threads."""
    dtype, counted = op.output.dtype, prod(op.ksize) if isinstance(op, BorderedPool) else 0
    if op.is_maximum if isinstance(op, BorderedPool) else isinstance(op, MaximumPool):
        kernel = driver.load("nn.pooling.maxima", dtype=dtype)
        folder = Folder(driver, dtype, "Maximum", value_range(dtype)[0])
    else:
        kernel = driver.load("nn.pooling.means", dtype=dtype, is_transposed=False)
        folder = Folder(driver, dtype, averages=True)

    def bind(tape: GpuWriter, images: Buffer, out: Buffer) -> None:
        if out.count:
            windows = _windows(op, images)
            if _is_large(op) and not overhangs(windows) and not counted:
                folder.fold(tape, slid_over(channels_last(op, images), windows), channels_last(op, out))
            else:
                _slide(op, tape, kernel, windows, out, sources=images, counted=counted)

    return bind


@binds(*_MEANS_GRADS, when=on(dtypes.FLOATS, port=1))
def means_gradient(op: Pooling, driver: Driver) -> Bind:
    kernel = driver.load("nn.pooling.means", dtype=op.output.dtype, is_transposed=True)

    def bind(tape: GpuWriter, orig_input_shape: Buffer, grad: Buffer, out: Buffer) -> None:
        _slide(op, tape, kernel, _windows(op, out), out, sources=grad, counted=1)

    return bind


@binds(*_MAXIMA_GRADS, when=on(dtypes.FLOATS))
def maxima_gradient(op: Pooling, driver: Driver) -> Bind:
    dtype, index = op.output.dtype, np.dtype(word_dtype(op.output.dtype.itemsize))
    find = driver.load("nn.pooling.find_maxima", dtype=dtype, index=index)
    route = driver.load("nn.pooling.route_to_maxima", dtype=dtype, index=index)

    def bind(tape: GpuWriter, orig_input: Buffer, orig_output: Buffer, grad: Buffer, out: Buffer) -> None:
        windows, chosen = _windows(op, orig_input), tape.allocate(index, grad.shape)
        _slide(op, tape, find, windows, chosen, sources=orig_input)
        _slide(op, tape, route, windows, out, grads=grad, chosen=chosen)

    return bind
