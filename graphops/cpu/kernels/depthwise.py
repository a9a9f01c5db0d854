"""The convolution of each channel with one filter of its own, and its gradients. Vectors run along the channels."""

from graphops.cpu.convention import DONE
from graphops.cpu.jit import Pointer, T, Table, Vector, fma, full, inline, lanes, load, panel_wide, store
from graphops.cpu.kernels.tiles import Numbers
from graphops.cpu.kernels.windows import fold_window, place_after, place_at, places_per_image, read_windows


@inline
def _weigh(total: Vector, pixel: int, tap: int, images: Numbers, filter: Numbers, channels: int, count: int) -> Vector:
    return fma(load(images + pixel * channels, count), load(filter + tap * channels, count), total)


@inline
def _add_product(total: Numbers, factor: Numbers, grad: Vector, count: int) -> None:
    store(total, fma(grad, load(factor, count), load(total, count)), count)


@inline
def _to_pixel(
    grad: Vector, pixel: int, tap: int, images: Numbers, filter: Numbers, channels: int, count: int
) -> Vector:
    _add_product(images + pixel * channels, filter + tap * channels, grad, count)
    return grad


@inline
def _to_tap(grad: Vector, pixel: int, tap: int, images: Numbers, filter: Numbers, channels: int, count: int) -> Vector:
    _add_product(filter + tap * channels, images + pixel * channels, grad, count)
    return grad


def convolve(
    start: int, stop: int, images: Pointer[T], filter: Pointer[T], convolved: Pointer[T], geometry: Table, channels: int
) -> int:
    """A unit is a position. Several vectors at a time keep the additions from waiting on each other."""
    windows, source, weights = read_windows(geometry), panel_wide(images), panel_wide(filter)
    place = place_at(windows, start)
    for position in range(start, stop):
        for c in range(0, channels, lanes(source)):
            total = fold_window(
                _weigh, full(source, 0), windows, place, (source + c, weights + c, channels, channels - c)
            )
            store(panel_wide(convolved) + position * channels + c, total, channels - c)
        place = place_after(windows, place)
    return DONE


def input_gradient(
    start: int, stop: int, images: Pointer[T], filter: Pointer[T], convolved: Pointer[T], geometry: Table, channels: int
) -> int:
    """Add to `images`, given the gradient of `convolved`. A unit is an image."""
    windows = read_windows(geometry)
    place = (start, 0, 0, 0)
    for position in range(start * places_per_image(windows), stop * places_per_image(windows)):
        for c in range(0, channels, lanes(images)):
            grad = load(convolved + position * channels + c, channels - c)
            fold_window(_to_pixel, grad, windows, place, (images + c, filter + c, channels, channels - c))
        place = place_after(windows, place)
    return DONE


def filter_gradient(
    start: int,
    stop: int,
    images: Pointer[T],
    filter: Pointer[T],
    convolved: Pointer[T],
    geometry: Table,
    channels: int,
    positions: int,
) -> int:
    """Add to `filter`, given the gradient of `convolved`. A unit is a vector of channels."""
    windows = read_windows(geometry)
    place = place_at(windows, 0)
    for position in range(positions):
        for c in range(start * lanes(images), stop * lanes(images), lanes(images)):
            grad = load(convolved + position * channels + c, channels - c)
            fold_window(_to_tap, grad, windows, place, (images + c, filter + c, channels, channels - c))
        place = place_after(windows, place)
    return DONE
