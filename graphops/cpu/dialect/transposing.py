"""Transposing a small square of 4-byte elements in registers."""

from typing import Any

from llvmlite import ir
from numba import types

from graphops.cpu.dialect.annotations import primitive
from graphops.cpu.dialect.types import shuffle

TILE = 8
"""The elements along each side of the square."""

# Each round pairs the rows that are a distance apart, and makes two of them by these picks. Only the last
# crosses the halves of a 256-bit register, which is slower.
_ROUNDS = (
    (2, [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
    (1, [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
    (4, [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
)


@primitive
def transpose_tile(typer: Any, target: Any, target_pitch: Any, source: Any, source_pitch: Any) -> Any:
    """Write the columns of `source` as the rows of `target`. Both point to bytes, which the pitches count."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def addresses(start: Any, pitch: Any) -> list[Any]:
            starts = (builder.gep(start, [builder.mul(pitch, pitch.type(row))]) for row in range(TILE))
            return [builder.bitcast(address, ir.VectorType(ir.FloatType(), TILE).as_pointer()) for address in starts]

        rows = [builder.load(address, align=1) for address in addresses(*arguments[2:])]
        for distance, low, high in _ROUNDS:
            rows = [
                shuffle(builder, rows[row & ~distance], rows[row | distance], high if row & distance else low)
                for row in range(TILE)
            ]
        for row, address in zip(rows, addresses(*arguments[:2]), strict=True):
            builder.store(row, address, align=1)

    return types.none(target, types.int64, source, types.int64), emit
