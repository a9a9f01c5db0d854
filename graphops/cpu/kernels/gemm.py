"""Matrix products."""

from graphops.cpu.convention import DONE
from graphops.cpu.jit import Pointer, T, Table, full, lanes, load, null, panel_wide, store
from graphops.cpu.kernels.elements import read, write
from graphops.cpu.kernels.formulas import complex as complex_formulas
from graphops.cpu.kernels.layouts import offset_of
from graphops.cpu.kernels.tiles import multiply_panel


def pack(
    start: int,
    stop: int,
    b: Pointer[T],
    panels: Pointer[T],
    depth: int,
    columns: int,
    row_stride: int,
    column_stride: int,
) -> int:
    """Cut a stack of matrices into panels, padded with zeros. A unit is a panel."""
    width = lanes(panel_wide(b))
    for unit in range(start, stop):
        matrix, panel = divmod(unit, -(-columns // width))
        source = panel_wide(b + matrix * depth * columns + panel * width * column_stride)
        target, count = panel_wide(panels + unit * depth * width), min(width, columns - panel * width)
        for k in range(depth):
            if column_stride == 1:
                store(target + k * width, load(source + k * row_stride, count))
            else:
                store(target + k * width, 0)
                for column in range(count):
                    target[k * width + column] = source[k * row_stride + column * column_stride]
    return DONE


def multiply(
    start: int,
    stop: int,
    a: Pointer[T],
    panels: Pointer[T],
    product: Pointer[T],
    batch: Table,
    rows: int,
    depth: int,
    columns: int,
    block_rows: int,
) -> int:
    """Multiply stacks of matrices, paired up by `batch`. A unit is a block of rows times a panel."""
    width, no_seed = lanes(panel_wide(a)), null(a)
    panel_count = -(-columns // width)
    matrix = row = panel = 0
    if start:
        block, panel = divmod(start, panel_count)
        matrix, block = divmod(block, -(-rows // block_rows))
        row = block * block_rows
    for _ in range(start, stop):
        left = a + offset_of(batch, 0, matrix) + row * depth
        right = panels + offset_of(batch, 1, matrix) + panel * depth * width
        out = product + (matrix * rows + row) * columns + panel * width
        height, breadth = min(block_rows, rows - row), columns - panel * width
        multiply_panel(height, left, depth, right, depth, no_seed, 0, out, columns, breadth, right + depth * width)
        panel += 1
        if panel == panel_count:
            panel, row = 0, row + block_rows
            if row >= rows:
                row, matrix = 0, matrix + 1
    return DONE


def multiply_integers(
    start: int, stop: int, a: Pointer[T], b: Pointer[T], product: Pointer[T], rows: Table, depth: int, columns: int
) -> int:
    """A unit is a row of the product; `rows` leads to its row of `a` and its matrix of `b`."""
    for row in range(start, stop):
        left, right = a + offset_of(rows, 0, row), b + offset_of(rows, 1, row)
        for column in range(0, columns, lanes(a)):
            total = full(a, 0)
            for k in range(depth):
                total += left[k] * load(right + k * columns + column, columns - column)
            store(product + row * columns + column, total, columns - column)
    return DONE


def multiply_complex(
    start: int,
    stop: int,
    a: Pointer[T],
    b: Pointer[T],
    product: Pointer[T],
    rows: Table,
    depth: int,
    columns: int,
    a_sign: int,
    b_sign: int,
) -> int:
    """As `multiply_integers`. A sign of -1 conjugates its factor."""
    for row in range(start, stop):
        left, right = a + offset_of(rows, 0, row), b + offset_of(rows, 1, row)
        for column in range(0, columns, lanes(a)):
            total = read(product, 0)
            for k in range(depth):
                x, y = read(left + k, 1, 0), read(right + k * columns + column, columns - column)
                term = complex_formulas.multiply((x[0], x[1] * a_sign), (y[0], y[1] * b_sign))
                total = complex_formulas.add(total, term)
            write(product + row * columns + column, total, columns - column)
    return DONE
