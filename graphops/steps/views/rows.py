"""Binders for taking the first rows of a dense list, and for extending one with zeros."""

from graphops.internal_ops.rows import Extended, Leading
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import without_kernels
from graphops.steps.views.movement import clear
from graphops.steps.writer import Writer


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
