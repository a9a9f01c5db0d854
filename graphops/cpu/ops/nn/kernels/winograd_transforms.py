"""The transforms of Winograd's F(4, 3), which takes a *tile* of 6 x 6 pixels to 4 x 4 outputs in 36 products.

It evaluates at 0, ±3/4, ±3/2 and infinity. The error is then about twice that of a direct sum, and under half that
of the usual 0, ±1 and ±2.
"""

from typing import TypeAlias

from graphops.cpu.dialect import Vector, fma, inline, lanes, load, store
from graphops.cpu.ops.linalg.kernels.tiles import Numbers
from graphops.cpu.target import WINOGRAD_POINTS

Line: TypeAlias = tuple[Numbers, Numbers, Numbers, Numbers, Numbers, Numbers]
_Six: TypeAlias = tuple[Vector, Vector, Vector, Vector, Vector, Vector]

_A, _B = WINOGRAD_POINTS[1], WINOGRAD_POINTS[3]
_AA, _BB = _A * _A, _B * _B


@inline
def _six(source: Numbers, step: int) -> _Six:
    return (
        load(source),
        load(source + step),
        load(source + 2 * step),
        load(source + 3 * step),
        load(source + 4 * step),
        load(source + 5 * step),
    )


@inline
def _spread(d: _Six, target: Numbers, step: int) -> None:
    near_even, near_odd = fma(d[2], -_BB, d[4]), fma(d[1], -_BB, d[3])
    far_even, far_odd = fma(d[2], -_AA, d[4]), fma(d[1], -_AA, d[3])
    store(target, fma(d[0], _AA * _BB, fma(d[2], -_AA - _BB, d[4])))
    store(target + step, fma(near_odd, _A, near_even))
    store(target + 2 * step, fma(near_odd, -_A, near_even))
    store(target + 3 * step, fma(far_odd, _B, far_even))
    store(target + 4 * step, fma(far_odd, -_B, far_even))
    store(target + 5 * step, fma(d[1], _AA * _BB, fma(d[3], -_AA - _BB, d[5])))


@inline
def spread_line(line: Line, target: Numbers, plane: int, depth: int) -> None:
    """Transform six pixels that lie side by side into six planes. The last vector of each is stored whole."""
    for c in range(0, depth, lanes(target)):
        count = depth - c
        first = load(line[0] + c, count), load(line[1] + c, count), load(line[2] + c, count)
        last = load(line[3] + c, count), load(line[4] + c, count), load(line[5] + c, count)
        _spread(first + last, target + c, plane)


@inline
def spread_columns(tile: Numbers, plane: int, depth: int) -> None:
    """Finish, in place, the transform of a tile whose six lines have been spread."""
    for column in range(6):
        for c in range(column * plane, column * plane + depth, lanes(tile)):
            _spread(_six(tile + c, 6 * plane), tile + c, 6 * plane)


@inline
def _gather(m: _Six, target: Numbers, step: int) -> None:
    near_even, near_odd, far_even, far_odd = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    store(target, m[0] + near_even + far_even)
    store(target + step, fma(far_odd, _B, near_odd * _A))
    store(target + 2 * step, fma(far_even, _BB, near_even * _AA))
    store(target + 3 * step, fma(far_odd, _BB * _B, fma(near_odd, _AA * _A, m[5])))


@inline
def gather_tile(products: Numbers, plane: int, halfway: Numbers, sums: Numbers) -> None:
    """Transform a vector from each of 36 planes into 16 `sums`, by way of 24."""
    vector = lanes(sums)
    for column in range(6):
        _gather(_six(products + column * plane, 6 * plane), halfway + column * vector, 6 * vector)
    for row in range(4):
        _gather(_six(halfway + 6 * row * vector, vector), sums + 4 * row * vector, vector)
