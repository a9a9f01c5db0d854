"""Reductions along any axes, scans, and sums by segment. Each computes in the dtype `A`."""

from typing import Any

from graphops.cpu.convention import CANCELLED, DONE, FAULT
from graphops.cpu.dialect import (
    A,
    Formula,
    Pointer,
    T,
    Table,
    Vector,
    X,
    independent,
    inline,
    is_set,
    lanes,
    panel_wide,
)
from graphops.cpu.dialect.accumulators import accumulate, accumulate_first, across_lanes
from graphops.cpu.dialect.annotations import primitive
from graphops.cpu.dialect.elements import read, write
from graphops.cpu.dialect.layouts import locate, offset_of, row_length, row_start, row_step
from graphops.cpu.dialect.scalars import one_wide
from graphops.cpu.dialect.types import PointerType

_RUN = 1024
"""Terms are combined in runs, so a sum of n is rounded at most `2 * _RUN + n / _RUN` times in a row."""


_CHAINS = 4
"""How many vectors of totals hide the latency of combining floats, and use up each cache line that is fetched."""


@primitive
def _several_wide(typer: Any, pointer: Any) -> Any:
    """The same address, through which a load gives several vectors. Narrow integers fill a cache line with fewer."""
    wide = PointerType(pointer.dtype, min(pointer.lanes * _CHAINS, 64), 1)
    return wide(pointer), lambda context, builder, _, arguments: arguments[0]


@inline
def _fold(
    combine: Formula,
    x: Pointer[Any],
    identity: Pointer[Any],
    combined: Table,
    terms: int,
    along: bool,
    count: int,
    cancel: Table,
) -> Vector:
    """Combine vectors that lie `along` the rows of `combined`, or else `count` lanes across them."""
    nothing = read(identity, 1, 0)
    total, partial, pending = nothing, nothing, 0
    length, step, advance = row_length(combined), row_step(combined, 0), lanes(x) if along else 1
    for row in range(terms // length if terms else 0):
        source = x + row_start(combined, 0, row)
        for i in range(0, length, advance):
            if along:
                partial = accumulate_first(combine, partial, read(source + i, length - i), length - i)
            else:
                partial = accumulate(combine, partial, read(source + i * step, count))
            pending += 1
            if pending == _RUN:
                total, partial, pending = combine(total, partial), nothing, 0
                if is_set(cancel):
                    return total
    return combine(total, partial) if terms >= _RUN else partial


@independent
def reduce(
    start: int,
    stop: int,
    combine: Formula,
    finish: Formula,
    x: Pointer[T],
    out: Pointer[T],
    identity: Pointer[A],
    kept: Table,
    combined: Table,
    terms: int,
    cancel: Table,
) -> int:
    """Combine `terms` elements of `x` into each of `out`, which is a unit.

    Vectors run along the innermost axis of `x`, whether that is among the `kept` or the `combined`.
    """
    if row_step(combined, 0) == 1 and row_length(combined) > 1:
        for unit in range(start, stop):
            total = _fold(combine, x + offset_of(kept, 0, unit), identity, combined, terms, True, 0, cancel)
            write(out + unit, finish(across_lanes(combine, total), terms), 1)
        return DONE
    wide, nothing = _several_wide(x), _several_wide(identity)
    while start < stop:
        count = min(lanes(wide), stop - start, row_length(kept) - locate(kept, start)[1])
        totals = _fold(combine, wide + offset_of(kept, 0, start), nothing, combined, terms, False, count, cancel)
        write(_several_wide(out + start), finish(totals, terms), count)
        start += count
    return DONE


@inline
def _scan_lanes(
    combine: Formula,
    x: Pointer[Any],
    out: Pointer[Any],
    identity: Pointer[Any],
    length: int,
    step: int,
    count: int,
    exclusive: int,
    cancel: Table,
) -> None:
    total = read(identity, 1, 0)
    for first in range(0, length, _RUN):
        if is_set(cancel):
            return
        for i in range(first, min(first + _RUN, length)):
            following = accumulate(combine, total, read(x + i * step, count))
            write(out + i * step, total if exclusive else following, count)
            total = following


@independent
def scan(
    start: int,
    stop: int,
    combine: Formula,
    x: Pointer[T],
    out: Pointer[T],
    identity: Pointer[A],
    length: int,
    inner: int,
    exclusive: int,
    reverse: int,
    cancel: Table,
) -> int:
    """Scan the middle axis of `[outer, length, inner]`. A unit is one sequence."""
    step = -inner if reverse else inner
    while start < stop:
        outer, column = divmod(start, inner)
        first = (outer * length + (length - 1 if reverse else 0)) * inner + column
        source, target, count = x + first, out + first, min(lanes(panel_wide(x)), stop - start, inner - column)
        if count == 1:
            _scan_lanes(
                combine, one_wide(source), one_wide(target), one_wide(identity), length, step, 1, exclusive, cancel
            )
        else:
            _scan_lanes(
                combine,
                panel_wide(source),
                panel_wide(target),
                panel_wide(identity),
                length,
                step,
                count,
                exclusive,
                cancel,
            )
        start += count
    return DONE


@independent
def reduce_segments(
    start: int,
    stop: int,
    combine: Formula,
    data: Pointer[T],
    ids: Pointer[X],
    totals: Pointer[A],
    out: Pointer[T],
    identity: Pointer[A],
    rows: int,
    width: int,
    segments: int,
    block: int,
    culprit: Table,
    cancel: Table,
) -> int:
    """Combine each row of `data` into the row of `out` that `ids` names. A unit is `block` columns."""
    first, last = start * block, min(stop * block, width)
    for segment in range(segments):
        if is_set(cancel):
            return CANCELLED
        for i in range(first, last, lanes(out)):
            write(totals + segment * width + i, read(identity, 1, 0), last - i)
    for row in range(rows):
        if is_set(cancel):
            return CANCELLED
        if ids[row] >= segments:
            culprit[0] = ids[row]
            return FAULT
        if ids[row] < 0:
            continue
        source, target = data + row * width, totals + ids[row] * width
        if width == 1:  # A masked load would stall behind the masked store before it.
            write(one_wide(target), accumulate(combine, read(one_wide(target), 1), read(one_wide(source), 1)), 1)
        else:
            for i in range(first, last, lanes(out)):
                write(target + i, accumulate(combine, read(target + i, last - i), read(source + i, last - i)), last - i)
    for segment in range(segments):
        if is_set(cancel):
            return CANCELLED
        for i in range(first, last, lanes(out)):
            write(out + segment * width + i, read(totals + segment * width + i, last - i), last - i)
    return DONE
