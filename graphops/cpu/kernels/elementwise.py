"""The kernels of elementwise ops and of groups of them: one for each recipe."""

import operator
from collections.abc import Callable
from typing import Any

from numba import types

from graphops.cpu.convention import DONE, FAULT
from graphops.cpu.jit import Formula, Pointer, Table, X, any_lane, independent, iota, lanes
from graphops.cpu.jit.annotations import primitive
from graphops.cpu.jit.emitting import Emitter, Value, generated
from graphops.cpu.jit.types import PointerType, compute_bytes
from graphops.cpu.kernels.elements import read
from graphops.cpu.kernels.rows import RowWriter
from graphops.cpu.recipe import Recipe
from graphops.cpu.target import Target
from ops_registry.core.dtypes import INEXACT


@generated
def follow(target: Target, recipe: str) -> Callable[..., int]:
    """Make the kernel of a recipe. `pointer` holds its operands and then its results.

    `axes` has an entry for each of two or more axes, the row first: its size, then each pointer's stride.
    Along a row, an operand either advances or stands still. A unit is `grain` of the `count` positions,
    and an empty row counts as one.
    """
    parsed = Recipe.parse(recipe)
    width = _lanes(parsed, target)
    stored = [*range(len(parsed.operands)), *parsed.results]
    entry = 1 + len(stored)

    @primitive
    def compute_row(typer: Any, pointers: Any, steps: Any, first: Any, end: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            values = map(Value, signature.args, arguments)
            RowWriter(Emitter(context, builder), parsed, *values).write()

        return types.none(pointers, steps, types.int64, types.int64), emit

    @independent
    def kernel(start: int, stop: int, axes: Table, grain: int, count: int, pointer: Any) -> int:
        position, end, span, rows = start * grain, min(stop * grain, count), max(axes[0], 1), axes + entry
        row, column = divmod(position, span) if position else (0, 0)
        while position < end:
            pointers, axis, rest = pointer, rows, row
            while rest:
                rest, index = divmod(rest, axis[0])
                pointers, axis = _moved(pointers, axis, index), axis + entry
            following = row + rows[0] - (row % rows[0] if row else 0)
            while position < end and row < following:
                compute_row(pointers, axes + 1, column, min(axes[0], column + end - position))
                pointers, position, row, column = _moved(pointers, rows, 1), position + span - column, row + 1, 0
        return DONE

    pointer_types = [PointerType(parsed.dtypes[value], width, target.panel_vectors) for value in stored]
    kernel.__annotations__["pointer"] = types.Tuple(pointer_types)
    return kernel


def _lanes(recipe: Recipe, target: Target) -> int:
    """Floats fill their registers, even if wider integers beside them then take two."""
    if all(operand.uniform for operand in recipe.operands):
        return 1
    deciding = INEXACT.intersection(recipe.dtypes) or recipe.dtypes
    return target.vector_bytes // max(map(compute_bytes, deciding))


@primitive
def _moved(typer: Any, pointers: Any, axis: Any, distance: Any) -> Any:
    """Each of `pointers`, moved along an axis."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = Emitter(context, builder)
        pointers, axis, distance = map(Value, signature.args, arguments)
        moved = [
            code.call(operator.add, pointer, code.call(operator.mul, code.call(operator.getitem, axis, n), distance))
            for n, pointer in enumerate(code.unpacked(pointers), 1)
        ]
        return code.packed(moved).llvm

    return pointers(pointers, axis, types.int64), emit


def refuse(start: int, stop: int, condition: Formula, x: Pointer[X], culprit: Table) -> int:
    """Fail at the first element of `x` for which `condition` holds. A unit is an element."""
    for i in range(start, stop, lanes(x)):
        found = condition(read(x + i, stop - i))
        if any_lane(found & (iota(x) < min(stop - i, lanes(x)))):
            lane = 0
            while not any_lane(found & (iota(x) == lane)):
                lane += 1
            culprit[0] = x[i + lane]
            return FAULT
    return DONE
