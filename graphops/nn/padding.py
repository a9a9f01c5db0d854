"""Laying rows of different lengths out in one array."""

import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from graphops.nn.settings import check_integer
from ops_registry import InvalidArgumentError
from ops_registry.core import Array
from ops_registry.core.arrays import as_array

Rows: TypeAlias = Iterable[Sequence[int] | Array]


@dataclass(frozen=True)
class Padding:
    """How the rows of a batch are padded to one length.

    Args:
        token: The id that fills short rows.
        side: The side that it goes on.
        max_length: The length that no row may exceed, if any.
    """

    token: int = 0
    side: Literal["left", "right"] = "right"
    max_length: int | None = None

    def __post_init__(self) -> None:
        check_integer("the pad token", self.token, 0)
        if self.max_length is not None:
            check_integer("max_length", self.max_length, 1)
        if self.side not in ("left", "right"):
            raise InvalidArgumentError(f"side must be 'left' or 'right', not {self.side!r}")


def as_rows(rows: Rows, what: str) -> list[Array]:
    """Return each row as an int64 vector."""
    if not isinstance(rows, Iterable):
        raise InvalidArgumentError(f"{what} must be a list of rows, not {rows!r}")
    vectors = []
    for number, row in enumerate(rows):
        try:
            vectors.append(as_array(row, np.dtype(np.int64)))
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"row {number} of {what}: {error}") from None
        if vectors[-1].ndim != 1:
            raise InvalidArgumentError(f"row {number} of {what} must be a list of integers, not {reprlib.repr(row)}")
    return vectors


def real_positions(lengths: Array, width: int, side: str) -> Array:
    """Return `[rows, width]`, True where a row has a token."""
    columns = np.arange(width)
    return np.asarray((columns if side == "right" else columns[::-1]) < lengths[:, None])


def laid_out(rows: Sequence[Array], is_real: Array, filler: int) -> Array:
    """Return the rows at their real positions, and `filler` elsewhere."""
    table = np.full(is_real.shape, filler, np.int64)
    if rows:
        table[is_real] = np.concatenate(rows)
    return table


def refuse_rows(is_wrong: Array, what: str, problem: str) -> None:
    """Raise for the first row in which anything is wrong."""
    if is_wrong.any():
        raise InvalidArgumentError(f"row {np.argwhere(is_wrong)[0, 0]} of {what} {problem}")
