"""Depthwise convolution with 3 by 3 taps and a stride of 1 or 2, which is most of it.

A vector of channels keeps its nine weights in registers while it slides along a *line* of pixels, and loads each once.
A line is a row, or a column of a narrow image.
"""

from typing import Any, NamedTuple, TypeAlias

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Formula, Pointer, T, Table, Vector, fma, full, independent, inline, lanes, load, store
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.dialect.widths import store_front
from graphops.cpu.ops.linalg.kernels.epilogue import Activation, activate, bias_at
from graphops.cpu.ops.linalg.kernels.tiles import Numbers
from graphops.cpu.ops.nn.kernels.windows import pixel_under, read_windows
from ops_registry.nn.windows import Window

_Three: TypeAlias = tuple[Vector, Vector, Vector]
_Line: TypeAlias = tuple[Numbers, int]  # its first pixel, and the step to the next, which is 0 in the padding

_MOST_LANES = 16


class _Steps(NamedTuple):
    """The distances between neighbours along one axis."""

    pixel: int
    tap: int
    output: int


@inline
def steps_of(columns: Window, channels: int) -> tuple[_Steps, _Steps]:
    """Return the steps from row to row, and those along a row."""
    across = _Steps(columns.size * channels, 3 * channels, columns.places * channels)
    return across, _Steps(channels, channels, channels)


@inline
def line_of(first: Numbers, number: int, window: Window, along: _Steps) -> _Line:
    return first, along.pixel if 0 <= number < window.size else 0


@inline
def _from_channel(line: _Line, channel: int, zeros: Numbers) -> _Line:
    return line[0] + channel if line[1] else zeros, line[1]


@inline
def _pixels(lines: tuple[_Line, _Line, _Line], x: int, size: int, count: int) -> _Three:
    (a, a_step), (b, b_step), (c, c_step) = lines
    if 0 <= x < size:
        return load(a + x * a_step, count), load(b + x * b_step, count), load(c + x * c_step, count)
    return full(a, 0), full(a, 0), full(a, 0)


@inline
def _taps(filter: Numbers, step: int, count: int) -> _Three:
    return load(filter, count), load(filter + step, count), load(filter + 2 * step, count)


@inline
def _dot(pixels: _Three, taps: _Three, total: Vector) -> Vector:
    return fma(pixels[2], taps[2], fma(pixels[1], taps[1], fma(pixels[0], taps[0], total)))


@inline
def _slide(count: int, activation: Activation, window: Window, rest: tuple[Any, ...]) -> None:
    """Compute `count` channels of a line of outputs. `begun` has three taps of a sum, and `pending` six."""
    lines, filter, bias, out, across, along = rest
    first, middle = _taps(filter, across.tap, count), _taps(filter + along.tap, across.tap, count)
    last = _taps(filter + 2 * along.tap, across.tap, count)
    x, size, zero = -window.before, window.size, full(out, 0)
    begun = _dot(_pixels(lines, x, size, count), first, zero)
    if window.stride == 1:
        pixels = _pixels(lines, x + 1, size, count)
        for place in range(window.places):
            pending, begun = _dot(pixels, middle, begun), _dot(pixels, first, zero)
            pixels = _pixels(lines, x + place + 2, size, count)
            store_front(out + place * along.output, activate(_dot(pixels, last, pending) + bias, *activation), count)
    else:
        for place in range(window.places):
            pending = _dot(_pixels(lines, x + 2 * place + 1, size, count), middle, begun)
            pixels = _pixels(lines, x + 2 * place + 2, size, count)
            store_front(out + place * along.output, activate(_dot(pixels, last, pending) + bias, *activation), count)
            begun = _dot(pixels, first, zero)


@inline
def convolve_line(
    lines: tuple[_Line, _Line, _Line],
    filter: Numbers,
    bias: Numbers,
    out: Numbers,
    channels: int,
    window: Window,
    across: _Steps,
    along: _Steps,
    activation: Activation,
) -> None:
    """Compute a line of outputs from the three `lines` under it."""
    (curve, is_curved, slope, low, high), zeros, vector = activation, stack_array(out, _MOST_LANES), lanes(out)
    store(zeros, 0)
    for c in range(0, channels, vector):
        parts = _from_channel(lines[0], c, zeros), _from_channel(lines[1], c, zeros), _from_channel(lines[2], c, zeros)
        rest = parts, filter + c, bias_at(bias, c, channels - c), out + c, across, along
        if c + vector <= channels and slope == 1:  # With constants, LLVM drops the tests for each pixel.
            _slide(vector, (curve, is_curved, 1.0, low, high), window, rest)
        else:
            _slide(channels - c, activation, window, rest)


@independent
def convolve(
    start: int,
    stop: int,
    images: Pointer[T],
    filter: Pointer[T],
    convolved: Pointer[T],
    geometry: Table,
    channels: int,
    by_columns: bool,
    bias: Pointer[T],
    curve: Formula,
    is_curved: bool,
    slope: float,
    low: float,
    high: float,
) -> int:
    """As `depthwise.convolve`, but a unit is a line of outputs, and the padding is multiplied too."""
    (_, outer, inner), activation = read_windows(geometry), (curve, is_curved, slope, low, high)
    across, along = steps_of(inner, channels)
    if by_columns:
        outer, inner, across, along = inner, outer, along, across
    image, place = divmod(start, outer.places)
    for _ in range(start, stop):
        source, y = images + image * outer.size * inner.size * channels, pixel_under(outer, place, 0)
        target = convolved + (image * outer.places * inner.places * channels + place * across.output)
        lines = (
            line_of(source + y * across.pixel, y, outer, along),
            line_of(source + (y + 1) * across.pixel, y + 1, outer, along),
            line_of(source + (y + 2) * across.pixel, y + 2, outer, along),
        )
        convolve_line(lines, filter, bias, target, channels, inner, across, along, activation)
        image, place = (image, place + 1) if place + 1 < outer.places else (image + 1, 0)
    return DONE
