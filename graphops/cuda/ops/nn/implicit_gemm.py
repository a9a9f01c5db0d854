"""Convolutions and their gradients as implicit GEMM: products of patch views, with no im2col copy.

The letters of their axes are `n` for the batch, `zyx` for places, `ijk` for taps, `g` for groups, and `c` and `o` for
the channels and the outputs of a group.
"""

from math import prod

from graphops.cuda.ops.linalg.epilogues import GpuEpilogue
from graphops.cuda.ops.linalg.products import Named, multiply
from graphops.cuda.ops.nn.windows import Operands, may_slide, patches, slide, sources, split
from graphops.cuda.tape.writer import GpuWriter
from graphops.steps.buffers import Buffer, View
from graphops.steps.views.windows import channels_last, slid_over
from ops_registry.core import dtypes
from ops_registry.nn.windows import Window

_MOST_OVERLAP = 16  # how many times as large as the images their patches may be


class _Axes:
    """Names the axes of what belongs to a convolution."""

    def __init__(self, operands: Operands) -> None:
        self._op, self._rank = operands.op, len(operands.windows)
        self._groups = operands.channels // operands.filter.shape[-2]
        self._places, self._taps = "n" + "zyx"[-self._rank :], "ijk"[-self._rank :]
        self.filter: Named = split(operands.filter, self._rank + 1, self._groups), f"{self._taps}cgo"

    def images(self, buffer: Buffer, letter: str) -> Named:
        return split(channels_last(self._op, buffer), 1 + self._rank, self._groups), f"{self._places}g{letter}"

    def patches(self, view: View, letter: str) -> Named:
        """The taps go before the channels, which are then the fastest axis of a product's depth."""
        rank = self._rank
        return self.rows(view.transposed([*range(rank + 1), *range(rank + 2, 2 * rank + 2), rank + 1]), letter)

    def rows(self, view: View, letter: str) -> Named:
        """Name `[batch, *places, *taps, channels]`."""
        return split(view, 2 * self._rank + 1, self._groups), f"{self._places}{self._taps}g{letter}"


def convolve(tape: GpuWriter, operands: Operands, epilogue: GpuEpilogue) -> None:
    (op, images, _, out, windows), axes = operands, _Axes(operands)
    pixels = axes.patches(patches(tape, channels_last(op, images), windows), "c")
    multiply(tape, pixels, axes.filter, axes.images(out, "o"), epilogue)


def to_filter(tape: GpuWriter, operands: Operands) -> None:
    (op, images, _, grads, windows), axes = operands, _Axes(operands)
    pixels = axes.patches(patches(tape, channels_last(op, images), windows), "c")
    multiply(tape, pixels, axes.images(grads, "o"), axes.filter)


def to_input(tape: GpuWriter, operands: Operands) -> None:
    """With strides, each place gives its patch, and those are summed (col2im), so that no zeros are multiplied."""
    (op, out, filter, grads, windows), axes = operands, _Axes(operands)
    pixels, taps = channels_last(op, out), filter.shape[:-2]
    if all(map(_tiles, windows)):
        multiply(tape, axes.images(grads, "o"), axes.filter, axes.patches(slid_over(pixels, windows), "c"))
    elif _sums_patches(operands):
        shape = (*channels_last(op, grads).shape[:-1], *taps, operands.channels)
        rows = tape.allocate(out.dtype, shape)
        multiply(tape, axes.images(grads, "o"), axes.filter, axes.rows(rows.view(), "c"))
        kernel = tape.driver.load("nn.convolution.sum_patches", dtype=out.dtype)
        slide(tape, kernel, windows, operands.channels, out, patches=rows, taps=prod(taps))
    else:
        spread = axes.patches(sources(tape, channels_last(op, grads), windows), "o")
        multiply(tape, spread, axes.filter, axes.images(out, "c"))


def _tiles(window: Window) -> bool:
    """Return whether each pixel lies under exactly one tap of one place."""
    size, places, length, stride, dilation, before = window
    return length == stride and dilation == 1 and places * length == size and not before


def _sums_patches(operands: Operands) -> bool:
    op, out, filter, _, windows = operands
    strides, taps = prod(window.stride for window in windows), prod(filter.shape[:-2])
    return (
        strides > 1
        and not dtypes.is_in(out.dtype, dtypes.HALVES)  # Their patches would be rounded before they are summed.
        and op.data_format.endswith("C")
        and all(1 in (window.stride, window.dilation) for window in windows)
        and taps <= _MOST_OVERLAP * strides
        and may_slide(windows, out.shape[0] * taps, operands.channels, out.dtype.itemsize)
    )
