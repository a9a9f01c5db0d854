"""Convolution of planar images, in which each channel is a plane. Vectors run along the pixels.

So the lanes are full however few outputs there are. A plane is walked as one line, padding and all, and the sums that
straddle two of its rows are computed and never used.
"""

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import (
    Formula,
    Pointer,
    T,
    Table,
    fma,
    full,
    independent,
    inline,
    is_null,
    lanes,
    load,
    panel_wide,
    store,
)
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.ops.linalg.kernels.epilogue import activate
from graphops.cpu.ops.linalg.kernels.tiles import TILE_SIZE, Numbers, tile_height


@inline
def _sum_strip(height: int, totals: Numbers, pixels: Numbers, weights: Numbers, loops: Table) -> None:
    """Sum a strip of pixels for `height` outputs, which must be a constant, so that LLVM drops the others."""
    t0 = t1 = t2 = t3 = t4 = t5 = full(pixels, 0)
    for i in range(loops[0]):
        for j in range(loops[3]):
            pixel, w = pixels + (i * loops[1] + j * loops[4]), weights + (i * loops[2] + j * loops[5])
            left = loops[6]
            while left:
                x = load(pixel)
                t0 = fma(w[0], x, t0)
                t1 = fma(w[1], x, t1) if height > 1 else t1
                t2 = fma(w[2], x, t2) if height > 2 else t2
                t3 = fma(w[3], x, t3) if height > 3 else t3
                t4 = fma(w[4], x, t4) if height > 4 else t4
                t5 = fma(w[5], x, t5) if height > 5 else t5
                pixel, w, left = pixel + loops[7], w + loops[8], left - 1
    sums = t0, t1, t2, t3, t4, t5
    for output in range(height):
        store(totals + output * lanes(totals), sums[output])


@independent
def convolve(
    start: int,
    stop: int,
    planes: Pointer[T],
    filter: Pointer[T],
    out: Pointer[T],
    loops: Table,
    image_size: int,
    strips: int,
    outputs: int,
    bias: Pointer[T],
    curve: Formula,
    is_curved: bool,
    slope: float,
    low: float,
    high: float,
) -> int:
    """`out` has a plane of whole `strips`, each as wide as a panel, for each output of each image. A unit is a strip.

    `loops` has three entries, the innermost last: a count, and the strides of the pixels and of the weights.
    """
    totals = panel_wide(stack_array(out, TILE_SIZE))
    width = lanes(totals)
    for unit in range(start, stop):
        image, strip = divmod(unit, strips)
        pixels, first = panel_wide(planes) + (image * image_size + strip * width), 0
        while first < outputs:
            height = tile_height(outputs - first)
            if height == 6:
                _sum_strip(6, totals, pixels, filter + first, loops)
            elif height == 5:
                _sum_strip(5, totals, pixels, filter + first, loops)
            elif height == 4:
                _sum_strip(4, totals, pixels, filter + first, loops)
            elif height == 3:
                _sum_strip(3, totals, pixels, filter + first, loops)
            elif height == 2:
                _sum_strip(2, totals, pixels, filter + first, loops)
            else:
                _sum_strip(1, totals, pixels, filter + first, loops)
            for output in range(first, first + height):
                total = load(totals + (output - first) * width)
                total = activate(total if is_null(bias) else total + bias[output], curve, is_curved, slope, low, high)
                store(panel_wide(out) + ((image * outputs + output) * strips + strip) * width, total)
            first += height
    return DONE
