"""im2col and col2im, for one block of the patch matrix at a time, so that the whole matrix never exists.

The matrix has a row for each position of the window. A row holds, for each tap, the `depth` channels of one group. It
is moved in runs: the longest stretches that are contiguous in the image.
"""

from collections.abc import Callable
from typing import NamedTuple

from graphops.cpu.dialect import inline, lanes, load, outline, store
from graphops.cpu.ops.linalg.kernels.tiles import Numbers
from graphops.cpu.ops.nn.kernels.windows import Windows, pixel_under, place_after, place_at


class PatchBlock(NamedTuple):
    """A rectangle of the patch matrix, whose rows are stored `stride` apart."""

    row: int
    rows: int
    column: int
    columns: int
    stride: int


@inline
def _each_run(
    move: Callable[..., None],
    patches: Numbers,
    block: PatchBlock,
    images: Numbers,
    windows: Windows,
    channels: int,
    depth: int,
) -> None:
    """Call `move(run, pixels, wanted, present)` with the ranges of a run that are in the block, and on the image."""
    planes, rows, columns = windows
    taps = columns.length if columns.dilation == 1 and depth == channels else 1
    length, first = taps * depth, place_at(windows, block.row)
    for number in range(block.column // length, (block.column + block.columns - 1) // length + 1):
        line, k = divmod(number * taps, columns.length)
        i, j = divmod(line, rows.length)
        offset = number * length - block.column
        low, high = max(-offset, 0), min(block.columns - offset, length)
        place = first
        for row in range(block.rows):
            z, y = pixel_under(planes, place[1], i), pixel_under(rows, place[2], j)
            x = min(max(pixel_under(columns, place[3], k), -taps), columns.size)
            pixel, present = 0, (high, high)
            if 0 <= z < planes.size and 0 <= y < rows.size:
                pixel = ((place[0] * planes.size + z) * rows.size + y) * columns.size + x
                present = max(low, -x * depth), min(high, (columns.size - x) * depth)
            move(patches + (row * block.stride + offset), images + pixel * channels, (low, high), present)
            place = place_after(windows, place)


@inline
def _copy_run(run: Numbers, pixels: Numbers, wanted: tuple[int, int], present: tuple[int, int]) -> None:
    if present[0] != wanted[0] or present[1] != wanted[1]:
        for i in range(wanted[0], wanted[1], lanes(run)):
            store(run + i, 0, wanted[1] - i)
    for i in range(present[0], present[1], lanes(run)):
        store(run + i, load(pixels + i, present[1] - i), present[1] - i)


@inline
def _add_run(run: Numbers, pixels: Numbers, wanted: tuple[int, int], present: tuple[int, int]) -> None:
    for i in range(present[0], present[1], lanes(run)):
        count = present[1] - i
        store(pixels + i, load(pixels + i, count) + load(run + i, count), count)


@outline
def gather_patches(
    patches: Numbers, block: PatchBlock, images: Numbers, windows: Windows, channels: int, depth: int
) -> None:
    """Fill a block from the images, with zeros for padding. `images` points at a group's first channel."""
    _each_run(_copy_run, patches, block, images, windows, channels, depth)


@outline
def scatter_patches(
    patches: Numbers, block: PatchBlock, images: Numbers, windows: Windows, channels: int, depth: int
) -> None:
    """Add each element of a block to the pixel that `gather_patches` takes it from."""
    _each_run(_add_run, patches, block, images, windows, channels, depth)
