"""The rows of a sequence, which a loop reads and writes one at a time."""

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.rows import Item
from graphops.steps.binders.indexing import bad_row
from graphops.steps.buffers import Buffer

_BYTES_PER_NANOSECOND = 16


class RowMover:
    def __init__(self, target: Target) -> None:
        self._kernel = load_kernel(target, "control.sequences.move")

    def get(self, tape: TapeWriter, rows: Buffer, index: Buffer, row: Buffer) -> None:
        self._move(tape, rows, index, row, source=rows, target=row, writes=False)

    def put(self, tape: TapeWriter, row: Buffer, rows: Buffer, index: Buffer) -> None:
        self._move(tape, rows, index, row, source=row, target=rows, writes=True)

    def _move(self, tape: TapeWriter, rows: Buffer, index: Buffer, row: Buffer, /, **ends: object) -> None:
        cost, fault = row.nbytes / _BYTES_PER_NANOSECOND, bad_row(rows.shape[0])
        tape.call(self._kernel, 1, cost, fault, index=index, rows=rows.shape[0], row_bytes=row.nbytes, **ends)


@binds(Item)
def item(op: Item, target: Target) -> Bind:
    return RowMover(target).get
