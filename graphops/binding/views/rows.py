"""The first rows of a sequence, and a sequence with more rows."""

from graphops.binding.buffers import Buffer
from graphops.binding.table import without_kernels
from graphops.binding.views.movement import clear
from graphops.binding.writer import Writer
from graphops.rewrite.nesting.rows import Extended, Leading


@without_kernels(Leading)
def leading(op: Leading, tape: Writer, rows: Buffer, count: Buffer, out: Buffer) -> None:
    out.share(rows)


@without_kernels(Extended)
def extended(op: Extended, tape: Writer, rows: Buffer, count: Buffer, size: Buffer, out: Buffer) -> None:
    if rows.shape == out.shape:
        out.share(rows)
    else:
        clear(tape, out)
        tape.copy(rows.view(), out.view().along(0, slice(rows.shape[0])))
