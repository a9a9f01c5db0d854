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
def transpose_tile(typer: Any, target: Any, pitch: Any, height: Any, source: Any, step: Any, width: Any) -> Any:
    """Write the columns of `width` rows of `source` as `height` rows of `target`, in order.

    Both point to bytes, which `pitch` and `step` count between rows. Each row, read or written, has TILE elements.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first_target, target_pitch, stored, first_source, source_pitch, loaded = arguments

        def address(start: Any, distance: Any, row: Any) -> Any:
            at = builder.gep(start, [builder.mul(distance, row)])
            return builder.bitcast(at, ir.VectorType(ir.FloatType(), TILE).as_pointer())

        numbers = list(map(loaded.type, range(TILE)))
        present = [builder.select(builder.icmp_signed("<", row, loaded), row, numbers[0]) for row in numbers]
        rows = [builder.load(address(first_source, source_pitch, row), align=1) for row in present]
        for distance, low, high in _ROUNDS:
            rows = [
                shuffle(builder, rows[row & ~distance], rows[row | distance], high if row & distance else low)
                for row in range(TILE)
            ]
        for number, row in zip(numbers, rows, strict=True):
            with builder.if_then(builder.icmp_signed("<", number, stored)):
                builder.store(row, address(first_target, target_pitch, number), align=1)

    return types.none(target, types.int64, types.int64, source, types.int64, types.int64), emit
