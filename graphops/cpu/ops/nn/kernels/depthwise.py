"""Depthwise convolution and its gradients. Vectors run along the channels."""

from graphops.cpu.convention import CANCELLED, DONE
from graphops.cpu.dialect import (
    Formula,
    Pointer,
    T,
    Table,
    Vector,
    any_lane,
    fma,
    full,
    independent,
    inline,
    is_null,
    is_set,
    lanes,
    load,
    store,
    where,
)
from graphops.cpu.dialect.widths import twice_as_wide
from graphops.cpu.ops.linalg.kernels.epilogue import activate
from graphops.cpu.ops.linalg.kernels.tiles import Numbers
from graphops.cpu.ops.nn.kernels.strips import sweep
from graphops.cpu.ops.nn.kernels.windows import (
    fold_window,
    pixel_under,
    place_after,
    place_at,
    places_per_image,
    read_windows,
    tap_count,
)

_Operands = tuple[Numbers, Numbers, Formula, bool, float, float, float]  # the filter, the bias and the activation


@inline
def _weigh(total: Vector, pixel: Vector, at: int, count: int, operands: _Operands) -> Vector:
    return fma(pixel, load(operands[0] + at, count), total)


@inline
def _finish(total: Vector, taps: int, channel: int, count: int, operands: _Operands) -> Vector:
    _, bias, curve, is_curved, slope, low, high = operands
    return activate(total if is_null(bias) else total + load(bias + channel, count), curve, is_curved, slope, low, high)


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


@independent
def convolve(
    start: int,
    stop: int,
    images: Pointer[T],
    filter: Pointer[T],
    convolved: Pointer[T],
    geometry: Table,
    channels: int,
    bias: Pointer[T],
    curve: Formula,
    is_curved: bool,
    slope: float,
    low: float,
    high: float,
) -> int:
    """`convolved = activate(convolution + bias)`, where `bias` can be null. A unit is a position."""
    source, operands = (
        twice_as_wide(images),
        (twice_as_wide(filter), twice_as_wide(bias), curve, is_curved, slope, low, high),
    )
    sweep(_weigh, _finish, full(source, 0), operands, start, stop, source, convolved, read_windows(geometry), channels)
    return DONE


def multiply_padding(
    start: int, stop: int, filter: Pointer[T], convolved: Pointer[T], geometry: Table, channels: int, positions: int
) -> int:
    """Put NaN where a weight that is not finite meets the zeros of the padding, which `convolve` leaves out."""
    windows = read_windows(geometry)
    _, rows, columns = windows
    for tap in range(tap_count(windows)):
        i, j = divmod(tap, columns.length)
        for c in range(0, channels, lanes(filter)):
            product = load(filter + (tap * channels + c), channels - c) * 0
            for position in range(positions if any_lane(product != 0) else 0):
                _, _, y, x = place_at(windows, position)
                if not (0 <= pixel_under(rows, y, i) < rows.size and 0 <= pixel_under(columns, x, j) < columns.size):
                    sums = convolved + (position * channels + c)
                    store(sums, where(product != 0, product, load(sums, channels - c)), channels - c)
    return DONE


@independent
def input_gradient(
    start: int,
    stop: int,
    images: Pointer[T],
    filter: Pointer[T],
    convolved: Pointer[T],
    geometry: Table,
    channels: int,
    cancel: Table,
) -> int:
    """Add to `images`, given the gradient of `convolved`. A unit is an image."""
    windows = read_windows(geometry)
    place = (start, 0, 0, 0)
    for position in range(start * places_per_image(windows), stop * places_per_image(windows)):
        if is_set(cancel):
            return CANCELLED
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
    cancel: Table,
) -> int:
    """Add to `filter`, given the gradient of `convolved`. A unit is a vector of channels."""
    windows = read_windows(geometry)
    place = place_at(windows, 0)
    for position in range(positions):
        if is_set(cancel):
            return CANCELLED
        for c in range(start * lanes(images), stop * lanes(images), lanes(images)):
            grad = load(convolved + position * channels + c, channels - c)
            fold_window(_to_tap, grad, windows, place, (images + c, filter + c, channels, channels - c))
        place = place_after(windows, place)
    return DONE
