"""Max and average pooling, and their gradients. Vectors run along the channels.

A window that holds fewer pixels than are `counted` is made up with zeros. Any other holds at least one pixel.
"""

from graphops.cpu.convention import CANCELLED, DONE
from graphops.cpu.dialect import (
    Pointer,
    T,
    Table,
    Vector,
    full,
    independent,
    inline,
    is_set,
    lanes,
    load,
    repeat,
    store,
    where,
)
from graphops.cpu.dialect.widths import twice_as_wide
from graphops.cpu.ops.linalg.kernels.tiles import Numbers
from graphops.cpu.ops.nn.kernels.strips import sweep
from graphops.cpu.ops.nn.kernels.windows import fold_window, place_after, places_per_image, read_windows
from graphops.kernels.formulas.arithmetic import maximum


@inline
def _larger(largest: Vector, pixel: int, tap: int, images: Numbers, channels: int, count: int) -> Vector:
    return maximum(largest, load(images + pixel * channels, count))


@inline
def _summed(total: Vector, pixel: int, tap: int, images: Numbers, channels: int, count: int) -> Vector:
    return total + load(images + pixel * channels, count)


@inline
def _counted(pixels: int, pixel: int, tap: int) -> int:
    return pixels + 1


@inline
def _share(grad: Vector, pixel: int, tap: int, out: Numbers, channels: int, count: int) -> Vector:
    store(out + pixel * channels, _summed(grad, pixel, tap, out, channels, count), count)
    return grad


@inline
def _route(
    grad: Vector, pixel: int, tap: int, largest: Vector, images: Numbers, out: Numbers, channels: int, count: int
) -> Vector:
    """Give `grad` to the pixel where it is the largest, and return what is left to give."""
    value = load(images + pixel * channels, count)
    chosen = (value == largest) | (value != value)
    _share(where(chosen, grad, 0), pixel, tap, out, channels, count)
    return where(chosen, 0, grad)


@inline
def _take_larger(largest: Vector, pixel: Vector, at: int, count: int, counted: int) -> Vector:
    return maximum(largest, pixel)


@inline
def _add(total: Vector, pixel: Vector, at: int, count: int, counted: int) -> Vector:
    return total + pixel


@inline
def _keep(largest: Vector, taps: int, channel: int, count: int, counted: int) -> Vector:
    return maximum(largest, full(largest, 0)) if taps < counted else largest


@inline
def _average(total: Vector, taps: int, channel: int, count: int, counted: int) -> Vector:
    return total / max(taps, counted)


@independent
def maxima(
    start: int,
    stop: int,
    images: Pointer[T],
    out: Pointer[T],
    lowest: Pointer[T],
    geometry: Table,
    channels: int,
    counted: int,
) -> int:
    """A unit is a position."""
    source, seed = twice_as_wide(images), repeat(twice_as_wide(lowest))
    sweep(_take_larger, _keep, seed, counted, start, stop, source, out, read_windows(geometry), channels)
    return DONE


@independent
def means(
    start: int, stop: int, images: Pointer[T], out: Pointer[T], geometry: Table, channels: int, counted: int
) -> int:
    """A unit is a position."""
    source = twice_as_wide(images)
    sweep(_add, _average, full(source, 0), counted, start, stop, source, out, read_windows(geometry), channels)
    return DONE


@independent
def maxima_gradient(
    start: int,
    stop: int,
    images: Pointer[T],
    grads: Pointer[T],
    out: Pointer[T],
    lowest: Pointer[T],
    geometry: Table,
    channels: int,
    cancel: Table,
) -> int:
    """Add to `out`. Windows overlap, so a unit is a whole image."""
    windows = read_windows(geometry)
    place = (start, 0, 0, 0)
    for position in range(start * places_per_image(windows), stop * places_per_image(windows)):
        if is_set(cancel):
            return CANCELLED
        for c in range(0, channels, lanes(images)):
            largest = fold_window(_larger, repeat(lowest), windows, place, (images + c, channels, channels - c))
            grad = load(grads + position * channels + c, channels - c)
            fold_window(_route, grad, windows, place, (largest, images + c, out + c, channels, channels - c))
        place = place_after(windows, place)
    return DONE


@independent
def means_gradient(
    start: int, stop: int, grads: Pointer[T], out: Pointer[T], geometry: Table, channels: int, cancel: Table
) -> int:
    """Add to `out`. Windows overlap, so a unit is a whole image."""
    windows = read_windows(geometry)
    place = (start, 0, 0, 0)
    for position in range(start * places_per_image(windows), stop * places_per_image(windows)):
        if is_set(cancel):
            return CANCELLED
        pixels = fold_window(_counted, 0, windows, place, ())
        for c in range(0, channels, lanes(out)):
            grad = load(grads + position * channels + c, channels - c) / pixels
            fold_window(_share, grad, windows, place, (out + c, channels, channels - c))
        place = place_after(windows, place)
    return DONE
