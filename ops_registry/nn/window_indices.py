"""Index tables for sliding windows, built in the graph, with which the rarer windowed ops expand into gathers."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ops_registry import ops
from ops_registry.array.shaping import sizes_of
from ops_registry.core import Operand, Tensor
from ops_registry.nn.windows import SlidingWindowOp


class WindowIndices:
    """The indices of the pixels under each position of a sliding window on `images`, whose channels are last.

    A *tap* is one element of the window, and `places` are the output's spatial sizes. `pixels` and `inside` are both
    `[*places, taps]`: the tap's position in the flat image, and whether it lies on the image rather than on padding. A
    tap on padding reads the nearest pixel.
    """

    def __init__(self, op: SlidingWindowOp, images: Tensor, lengths: Sequence[int | Tensor]) -> None:
        self._images, sizes, count = images, sizes_of(images), len(lengths)
        self._batch, self.channels, self.area = sizes[0], sizes[-1], ops.Prod(sizes[1:-1], 0).output
        self.places: list[Tensor] = []
        pixels: Any = 0
        inside = []
        for axis, (length, stride, dilation, padding) in enumerate(zip(lengths, *op.steps(), strict=True)):
            size, span = sizes[1 + axis], (length - 1) * dilation + 1
            if op.padding == "SAME":
                places = (size + (stride - 1)) // stride
                excess = (places - 1) * stride + span - size
                before = ops.TruncateDiv(excess, 2).z if op.centers_windows else ops.Maximum(excess, 0) // 2
            else:
                places, before = ops.Maximum((size + sum(padding) - span) // stride + 1, 0).z, padding[0]
            along = _count(places, 2 * count - axis) * stride - before + _count(length, count - axis) * dilation
            pixels = pixels * size + ops.Minimum(ops.Maximum(along, 0), size - 1)
            inside.append((along >= 0) & (along < size))
            self.places.append(places)
        self.taps = ops.Prod(sizes_of(pixels)[count:], 0).output
        self.pixels = ops.Reshape(pixels, [*self.places, self.taps]).output
        self.inside = ops.Reshape(reduce(Operand.__and__, inside), [*self.places, self.taps]).output

    def patches(self) -> Tensor:
        """Return `[batch, *places, taps, channels]`."""
        flat = ops.Reshape(self._images, [self._batch, self.area, self.channels])
        return ops.GatherV2(flat, self.pixels, 1).output

    def at(self, table: Tensor, taps: Tensor) -> Tensor:
        """Look up a tap for each of `[batch, *places, channels]` in `pixels` or `inside`."""
        firsts = ops.Reshape(_count(ops.Prod(self.places, 0).output) * self.taps, [*self.places, np.int64(1)])
        return elements_at(table, firsts + taps)

    def positions(self, taps: Tensor, in_batch: bool = True) -> Tensor:
        """Return where these taps lie among the elements of all the images, or of their own."""
        pixels = self.at(self.pixels, taps)
        if in_batch:
            pixels += _count(self._batch, len(self.places) + 2) * self.area
        return pixels * self.channels + _count(self.channels)

    def first_maxima(self) -> Tensor:
        """Return the tap of the first largest element of each window and channel."""
        return ops.ArgMax(self.patches(), -2).output


def _count(limit: int | Tensor, rank: int = 1) -> Tensor:
    """Return the numbers below `limit`, along the first of `rank` axes."""
    return ops.Range(np.int64(0), limit, 1).output[:, *[None] * (rank - 1)]


def elements_at(tensor: Operand, positions: Operand) -> Tensor:
    """Return the elements at these positions of the flat tensor."""
    return ops.GatherV2(ops.Reshape(tensor, [-1]), positions, 0).output


def summed_at(like: Tensor, positions: Operand, terms: Operand) -> Tensor:
    """Scatter-add `terms` at flat `positions` into zeros shaped as `like`. This is the adjoint of `elements_at`."""
    flat = ops.ScatterNd(ops.Reshape(positions, [-1, 1]), ops.Reshape(terms, [-1]), [ops.Size(like, out_type=np.int64)])
    return ops.Reshape(flat, sizes_of(like)).output


def at_maxima(op: SlidingWindowOp, images: Tensor, values: Tensor) -> Tensor:
    """Return the `values` that lie where each window of a pool has its first maximum of `images`."""
    images, values = (ops.Transpose(tensor, op.channels_last).y for tensor in (images, values))
    windows = WindowIndices(op, images, op.spatial("ksize"))
    return ops.Transpose(elements_at(values, windows.positions(windows.first_maxima())), op.channels_back).y
