"""Writing or adding to chosen rows. Sums are atomic, so the order of their terms is not fixed."""

from collections.abc import Callable

from graphops.cuda.compiler.dialect import atomic_add, atomic_max, device, my_units
from graphops.cuda.compiler.layouts import report
from graphops.kernels.arguments import Pointer, T, Table, X


@device
def flat_position(indices: Pointer[X], first: int, limits: Table, depth: int, fault: Table) -> int:
    """Return the row-major position of the point at `first`, or -1 if a coordinate is outside its limit."""
    position = 0
    for axis in range(depth):
        coordinate = indices[first + axis]
        if not 0 <= coordinate < limits[axis]:
            report(fault, coordinate)
            return -1
        position = position * limits[axis] + int(coordinate)
    return position


def find_rows(side: int, index: str, drops_negative: bool) -> Callable[..., None]:
    def kernel(count: int, indices: Pointer[X], limits: Table, depth: int, rows: Table, fault: Table) -> None:
        """A row of -1 is left out by the kernels that follow."""
        for point in my_units(count):
            is_dropped = drops_negative and indices[point] < 0
            rows[point] = -1 if is_dropped else flat_position(indices, point * depth, limits, depth, fault)

    return kernel


def add_rows(side: int, dtype: str) -> Callable[..., None]:
    def kernel(count: int, rows: Table, updates: Pointer[T], out: Pointer[T], width: int) -> None:
        for position in my_units(count):
            row = rows[position // width]
            if row >= 0:
                atomic_add(out, row * width + position % width, updates[position])

    return kernel


def claim_rows(side: int) -> Callable[..., None]:
    def kernel(count: int, rows: Table, owners: Table, resets: int) -> None:
        """Find the last update of each row, so that it wins. A first launch, with `resets`, clears `owners`."""
        for point in my_units(count):
            if rows[point] >= 0 and resets:
                owners[rows[point]] = -1
            elif rows[point] >= 0:
                atomic_max(owners, rows[point], point)

    return kernel


def replace_rows(side: int, dtype: str) -> Callable[..., None]:
    def kernel(count: int, rows: Table, owners: Table, updates: Pointer[T], out: Pointer[T], width: int) -> None:
        for position in my_units(count):
            point = position // width
            if rows[point] >= 0 and owners[rows[point]] == point:
                out[rows[point] * width + position % width] = updates[position]

    return kernel
