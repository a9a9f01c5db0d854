"""The kernel of every elementwise op."""

import inspect
from typing import Any

from graphops.cpu.convention import DONE, FAULT
from graphops.cpu.jit import Formula, Pointer, R, Table, X, Y, Z, any_lane, by_types, iota, lanes
from graphops.cpu.kernels.elements import read, write
from graphops.cpu.kernels.layouts import locate, row_length, row_start, row_step


@by_types
def _call(formula: Any, x: Any, y: Any, z: Any) -> Any:
    """Pass as many operands as the formula takes. The others are then never read."""
    return {
        1: lambda formula, x, y, z: formula(x),
        2: lambda formula, x, y, z: formula(x, y),
        3: lambda formula, x, y, z: formula(x, y, z),
    }[len(inspect.signature(formula.dispatcher.py_func).parameters)]


def apply(
    start: int, stop: int, formula: Formula, x: Pointer[X], y: Pointer[Y], z: Pointer[Z], out: Pointer[R], layout: Table
) -> int:
    """A unit is an element of `out`. Along a row, each operand either advances or stands still."""
    x_step, y_step, z_step = row_step(layout, 0), row_step(layout, 1), row_step(layout, 2)
    row, column = locate(layout, start)
    while start < stop:
        end = min(row_length(layout), column + stop - start)
        xs, ys, zs = x + row_start(layout, 0, row), y + row_start(layout, 1, row), z + row_start(layout, 2, row)
        results = out + (start - column)
        for i in range(column, end, lanes(out)):
            count = end - i
            first, second = read(xs + i * x_step, count, x_step), read(ys + i * y_step, count, y_step)
            write(results + i, _call(formula, first, second, read(zs + i * z_step, count, z_step)), count)
        start, row, column = start + end - column, row + 1, 0
    return DONE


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
