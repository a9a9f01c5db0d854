"""Convolutions and their gradients, as implicit GEMM: products of patch views, with no im2col copy.

The letters of their axes are `n` for the batch, `zyx` for places, `ijk` for taps, `g` for groups, and `c` and `o` for
the channels and the outputs of a group.
"""

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import FULL_FLOATS, binds, lowers, on
from graphops.cuda.ops.linalg.epilogues import Epilogue, with_epilogue
from graphops.cuda.ops.linalg.products import Named, multiply
from graphops.cuda.ops.nn.windows import patches, sources, split
from graphops.cuda.tape.writer import GpuWriter
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer, View
from graphops.steps.dispatch import Bind
from graphops.steps.views.movement import clear
from graphops.steps.views.windows import channels_last
from ops_registry import ops
from ops_registry.nn.convolution import Convolutional, DepthwiseFamily

_FORWARD, _TO_INPUT, _TO_FILTER = zip(
    *(op.family() for op in (ops.Conv2D, ops.Conv3D, ops.DepthwiseConv2dNative)), strict=True
)

lowers(*_FORWARD, *_TO_INPUT, *_TO_FILTER)(widen_halves)


class _Axes:
    """Names the axes of what belongs to the convolution of `images` with `filter`."""

    def __init__(self, op: Convolutional, images: Buffer, filter: Buffer) -> None:
        self._op, self._rank, self._is_depthwise = op, op.rank - 2, isinstance(op, DepthwiseFamily)
        _, *sizes, channels = channels_last(op, images).shape
        self._groups = channels if self._is_depthwise else channels // filter.shape[-2]
        self._places, self._taps = "n" + "zyx"[-self._rank :], "ijk"[-self._rank :]
        self.windows = op.windows(sizes, filter.shape[:-2])

    def images(self, buffer: Buffer, letter: str) -> Named:
        return split(channels_last(self._op, buffer), 1 + self._rank, self._groups), f"{self._places}g{letter}"

    def patches(self, view: View, letter: str) -> Named:
        """The taps go before the channels, which are then the fastest axis of a product's depth."""
        rank, grouped = self._rank, split(view, 1 + self._rank, self._groups)
        order = [*range(rank + 1), *range(rank + 3, 2 * rank + 3), rank + 1, rank + 2]
        return grouped.transposed(order), f"{self._places}{self._taps}g{letter}"

    def filter(self, buffer: Buffer) -> Named:
        if self._is_depthwise:
            return split(buffer.view(), self._rank, self._groups), f"{self._taps}gco"
        return split(buffer.view(), self._rank + 1, self._groups), f"{self._taps}cgo"


@binds(*_FORWARD, when=on(FULL_FLOATS))
def convolution(op: Convolutional, driver: Driver) -> Bind:
    def bind(tape: GpuWriter, input: Buffer, filter: Buffer, out: Buffer, epilogue: Epilogue) -> None:
        if out.count:
            axes = _Axes(op, input, filter)
            pixels = axes.patches(patches(tape, channels_last(op, input), axes.windows), "c")
            multiply(tape, pixels, axes.filter(filter), axes.images(out, "o"), epilogue)

    return with_epilogue(op, bind)


@binds(*_TO_INPUT, when=on(FULL_FLOATS, port=1))
def input_gradient(op: Convolutional, driver: Driver) -> Bind:
    def bind(tape: GpuWriter, input_sizes: Buffer, filter: Buffer, backprop: Buffer, out: Buffer) -> None:
        if not (out.count and backprop.count):
            clear(tape, out)
            return
        axes = _Axes(op, out, filter)
        grads = axes.patches(sources(tape, channels_last(op, backprop), axes.windows), "o")
        multiply(tape, grads, axes.filter(filter), axes.images(out, "c"))

    return bind


@binds(*_TO_FILTER, when=on(FULL_FLOATS))
def filter_gradient(op: Convolutional, driver: Driver) -> Bind:
    def bind(tape: GpuWriter, input: Buffer, filter_sizes: Buffer, backprop: Buffer, out: Buffer) -> None:
        if not (out.count and backprop.count):
            clear(tape, out)
            return
        axes = _Axes(op, input, out)
        pixels = axes.patches(patches(tape, channels_last(op, input), axes.windows), "c")
        multiply(tape, pixels, axes.images(backprop, "o"), axes.filter(out))

    return bind
