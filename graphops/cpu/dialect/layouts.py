"""Walking strided operands by the table of `steps.buffers.layout_table`: row by row, along the innermost axis."""

from graphops.cpu.dialect import Table, inline

_RANK, _ENTRY_LENGTH, _AXES = range(3)


@inline
def row_length(layout: Table) -> int:
    return int(layout[_AXES])


@inline
def row_step(layout: Table, operand: int) -> int:
    """Return an operand's stride along a row."""
    return int(layout[_AXES + 1 + operand])


@inline
def row_start(layout: Table, operand: int, row: int) -> int:
    """Return the offset of an operand's first element in a row."""
    offset, axis = 0, layout + _AXES
    for remaining in range(layout[_RANK] - 1, 0, -1):
        axis += layout[_ENTRY_LENGTH]
        row, index = divmod(row, axis[0]) if remaining > 1 else (0, row)
        offset += index * axis[1 + operand]
    return offset


@inline
def locate(layout: Table, position: int) -> tuple[int, int]:
    """Return the row and the column of a position."""
    return divmod(position, row_length(layout)) if position else (0, 0)


@inline
def offset_of(layout: Table, operand: int, position: int) -> int:
    row, column = locate(layout, position)
    return row_start(layout, operand, row) + column * row_step(layout, operand)
