"""A tensor contraction, with its axes sorted into the batch, rows, columns and depth of a matrix product."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, TypeAlias

from graphops.cuda.tape.writer import walk
from graphops.steps.buffers import Buffer, View, row_major_strides

Named: TypeAlias = tuple[View, str]
"""A view, and a letter for each of its axes."""


class Contraction(NamedTuple):
    """The three views have one shape: the axes of the result, and then the depth. Each stands still along some."""

    left: View
    right: View
    result: View
    batch: list[int]
    rows: list[int]
    columns: list[int]
    depth: list[int]

    @classmethod
    def of(cls, a: Named, b: Named, out: Named) -> "Contraction":
        sizes = {name: size for view, letters in (a, b, out) for name, size in zip(letters, view.shape, strict=True)}
        letters = [*out[1], *(letter for letter in a[1] if letter not in out[1])]
        left, right, result = (_spread(named, letters, sizes) for named in (a, b, out))
        kept = range(len(out[1]))
        rows = [axis for axis in kept if not right.strides[axis]]
        columns = [axis for axis in kept if not left.strides[axis] and axis not in rows]
        batch = [axis for axis in kept if axis not in (*rows, *columns)]
        return cls(left, right, result, batch, rows, columns, list(range(len(kept), len(letters))))

    @property
    def groups(self) -> tuple[list[int], list[int], list[int], list[int]]:
        return self.batch, self.rows, self.columns, self.depth

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        batch, rows, columns, depth = (prod(self.left.shape[axis] for axis in axes) for axes in self.groups)
        return batch, rows, columns, depth

    def walk(self, axes: Sequence[int]) -> list[int]:
        """Return the table of some axes, for the two factors and the result."""
        columns = self.left.shape, self.left.strides, self.right.strides, self.result.strides
        return walk(*([values[axis] for axis in axes] for values in columns))

    def entries(self, axes: Sequence[int]) -> list[list[int]]:
        """Return a size and three strides for each of the axes that remain once some have merged, innermost first."""
        _, words, *table = self.walk(axes)
        return [table[start : start + words] for start in range(0, len(table), words)]

    def swapped(self) -> "Contraction":
        """Return the same contraction as the product of the transposed factors."""
        return self._replace(left=self.right, right=self.left, rows=self.columns, columns=self.rows)


def laid_out(buffer: Buffer, shape: tuple[int, ...], axes: Sequence[int]) -> View:
    """Return a view that has some of its axes in row-major order in a buffer, and stands still along the others."""
    strides = dict(zip(axes, row_major_strides(tuple(shape[axis] for axis in axes)), strict=True))
    return View(buffer, shape, tuple(strides.get(axis, 0) for axis in range(len(shape))))


def _spread(named: Named, wanted: list[str], sizes: dict[str, int]) -> View:
    """Return a view with all the `wanted` axes. It stands still along those that it lacks."""
    view, letters = named
    strides = dict(zip(letters, view.broadcast(view.shape).strides, strict=True))
    shape = tuple(sizes[letter] for letter in wanted)
    return View(view.buffer, shape, tuple(strides.get(letter, 0) for letter in wanted), view.start)
