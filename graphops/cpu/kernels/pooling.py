"""Pools and their gradients. Vectors run along the channels, and every window holds a pixel."""

from graphops.cpu.convention import DONE
from graphops.cpu.jit import Pointer, T, Table, Vector, full, inline, lanes, load, repeat, store, where
from graphops.cpu.kernels.formulas.arithmetic import maximum
from graphops.cpu.kernels.tiles import Numbers
from graphops.cpu.kernels.windows import fold_window, place_after, place_at, places_per_image, read_windows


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


def maxima(
    start: int, stop: int, images: Pointer[T], out: Pointer[T], lowest: Pointer[T], geometry: Table, channels: int
) -> int:
    """A unit is a position."""
    windows = read_windows(geometry)
    place = place_at(windows, start)
    for position in range(start, stop):
        for c in range(0, channels, lanes(images)):
            largest = fold_window(_larger, repeat(lowest), windows, place, (images + c, channels, channels - c))
            store(out + position * channels + c, largest, channels - c)
        place = place_after(windows, place)
    return DONE


def means(start: int, stop: int, images: Pointer[T], out: Pointer[T], geometry: Table, channels: int) -> int:
    """A unit is a position."""
    windows = read_windows(geometry)
    place = place_at(windows, start)
    for position in range(start, stop):
        pixels = fold_window(_counted, 0, windows, place, ())
        for c in range(0, channels, lanes(images)):
            total = fold_window(_summed, full(images, 0), windows, place, (images + c, channels, channels - c))
            store(out + position * channels + c, total / pixels, channels - c)
        place = place_after(windows, place)
    return DONE


def maxima_gradient(
    start: int,
    stop: int,
    images: Pointer[T],
    grads: Pointer[T],
    out: Pointer[T],
    lowest: Pointer[T],
    geometry: Table,
    channels: int,
) -> int:
    """Add to `out`. Windows overlap, so a unit is a whole image."""
    windows = read_windows(geometry)
    place = (start, 0, 0, 0)
    for position in range(start * places_per_image(windows), stop * places_per_image(windows)):
        for c in range(0, channels, lanes(images)):
            largest = fold_window(_larger, repeat(lowest), windows, place, (images + c, channels, channels - c))
            grad = load(grads + position * channels + c, channels - c)
            fold_window(_route, grad, windows, place, (largest, images + c, out + c, channels, channels - c))
        place = place_after(windows, place)
    return DONE


def means_gradient(start: int, stop: int, grads: Pointer[T], out: Pointer[T], geometry: Table, channels: int) -> int:
    """Add to `out`. Windows overlap, so a unit is a whole image."""
    windows = read_windows(geometry)
    place = (start, 0, 0, 0)
    for position in range(start * places_per_image(windows), stop * places_per_image(windows)):
        pixels = fold_window(_counted, 0, windows, place, ())
        for c in range(0, channels, lanes(out)):
            grad = load(grads + position * channels + c, channels - c) / pixels
            fold_window(_share, grad, windows, place, (out + c, channels, channels - c))
        place = place_after(windows, place)
    return DONE
