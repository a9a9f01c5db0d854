"""The inner loops of pools and depthwise convolutions, for a *strip* of neighbouring output pixels at a time.

The places of a strip have the same taps on the image, so they share their loops and their weights.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from graphops.cpu.dialect import Vector, inline, lanes, load
from graphops.cpu.dialect.widths import store_front
from graphops.cpu.ops.linalg.kernels.tiles import Numbers
from graphops.cpu.ops.nn.kernels.windows import Windows, pixel_under, place_after, place_at, taps_on_image

_PLACES = 4

Fold = Callable[..., Vector]


class _Strip(NamedTuple):
    """The taps that lie on the image along each axis, with their distances in the image and in a filter."""

    places: int
    place_step: int
    taps: tuple[int, int, int]
    pixel_steps: tuple[int, int, int]
    tap_steps: tuple[int, int, int]
    first_tap: int


@inline
def _fold_strip(
    step: Fold, finish: Fold, seed: Vector, operands: Any, strip: _Strip, pixels: Numbers, out: Numbers, count: int
) -> None:
    """Take `count` channels at a time. Places past the last repeat it, and so may channels."""
    channels, last = strip.tap_steps[2], strip.places - 1
    second, third = min(1, last), min(2, last)
    done = 0
    while done < channels:
        c = min(done, channels - count)
        t0 = t1 = t2 = t3 = seed
        for i in range(strip.taps[0]):
            for j in range(strip.taps[1]):
                pixel = pixels + (c + i * strip.pixel_steps[0] + j * strip.pixel_steps[1])
                at = c + strip.first_tap + i * strip.tap_steps[0] + j * strip.tap_steps[1]
                end = at + strip.taps[2] * channels
                while at < end:  # LLVM would unroll a counted loop, and this one is short.
                    t0 = step(t0, load(pixel, count), at, count, operands)
                    t1 = step(t1, load(pixel + second * strip.place_step, count), at, count, operands)
                    t2 = step(t2, load(pixel + third * strip.place_step, count), at, count, operands)
                    t3 = step(t3, load(pixel + last * strip.place_step, count), at, count, operands)
                    pixel, at = pixel + strip.pixel_steps[2], at + channels
        rest = strip.taps[0] * strip.taps[1] * strip.taps[2], c, count, operands
        t0, t1, t2, t3 = finish(t0, *rest), finish(t1, *rest), finish(t2, *rest), finish(t3, *rest)
        store_front(out + c, t0, count)
        if last:
            store_front(out + (second * channels + c), t1, count)
            store_front(out + (third * channels + c), t2, count)
            store_front(out + (last * channels + c), t3, count)
        done += count


@inline
def sweep(
    step: Fold,
    finish: Fold,
    seed: Vector,
    operands: Any,
    start: int,
    stop: int,
    images: Numbers,
    out: Numbers,
    windows: Windows,
    channels: int,
) -> None:
    """Compute a range of positions, leaving out the taps that lie on padding.

    Each tap makes `total = step(total, pixel, offset in a filter, count, operands)`, and the result is
    `finish(total, taps, channel, count, operands)`. Only `count` lanes hold channels.
    """
    planes, rows, columns = windows
    width, line_size = lanes(images), columns.size * channels
    pixel_steps = planes.dilation * rows.size * line_size, rows.dilation * line_size, columns.dilation * channels
    tap_steps = rows.length * columns.length * channels, columns.length * channels, channels
    inner_end = min(
        columns.places, (columns.size - 1 - pixel_under(columns, 0, columns.length - 1)) // columns.stride + 1
    )
    place = place_at(windows, start)
    while start < stop:
        image, z, y, x = place
        (i, i_end), (j, j_end) = taps_on_image(planes, z), taps_on_image(rows, y)
        line = (image * planes.size + pixel_under(planes, z, i)) * rows.size + pixel_under(rows, y, j)
        end = min(columns.places, x + stop - start)
        while x < end:
            k, k_end = taps_on_image(columns, x)
            places = 1 if k or x >= inner_end else min(_PLACES, min(inner_end, end) - x)
            rest = (
                columns.stride * channels,
                (i_end - i, j_end - j, k_end - k),
                pixel_steps,
                tap_steps,
                i * tap_steps[0] + j * tap_steps[1] + k * channels,
            )
            pixels, target = images + (line * line_size + pixel_under(columns, x, k) * channels), out + start * channels
            if channels < width:  # The constants in these calls let LLVM drop the masks and the repeated places.
                _fold_strip(step, finish, seed, operands, _Strip(places, *rest), pixels, target, channels)
            elif places > 1:
                _fold_strip(step, finish, seed, operands, _Strip(places, *rest), pixels, target, width)
            else:
                _fold_strip(step, finish, seed, operands, _Strip(1, *rest), pixels, target, width)
            x, start = x + places, start + places
        place = place_after(windows, (image, z, y, x - 1))
