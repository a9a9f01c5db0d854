"""An epilogue as a pass of its own, for the sums that a product's kernel cannot finish itself."""

from graphops.cpu.convention import DONE
from graphops.cpu.jit import Pointer, T, Table, independent, is_null, lanes, load, store
from graphops.cpu.kernels.epilogue import activate

_ADD, _MULTIPLY = range(2)  # and then dividing, as in `rewrite.channels.CHANNEL_STEPS`


@independent
def finish_rows(
    start: int,
    stop: int,
    sums: Pointer[T],
    out: Pointer[T],
    columns: int,
    steps: Table,
    operands: Pointer[T],
    bias: Pointer[T],
    residual: Pointer[T],
    slope: float,
    low: float,
    high: float,
) -> int:
    """Apply each step with its row of `operands`, and then the epilogue. `steps` starts with their number.

    `out` may be `sums`. A unit is a row.
    """
    for row in range(start, stop):
        for column in range(0, columns, lanes(out)):
            at, count = row * columns + column, columns - column
            x = load(sums + at, count)
            for number in range(steps[0]):
                step, y = steps[1 + number], load(operands + (number * columns + column), count)
                x = x + y if step == _ADD else x * y if step == _MULTIPLY else x / y
            if not is_null(bias):
                x += load(bias + column, count)
            if not is_null(residual):
                x += load(residual + at, count)
            store(out + at, activate(x, slope, low, high), count)
    return DONE
