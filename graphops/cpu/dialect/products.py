"""The inner loops of the GEMM micro-kernel, which are written out for each shape of tile.

A panel is a sequence of *steps*, each as wide as a few vectors. A step holds `group` successive weights of
each of `width / group` columns, so a matrix with few columns still fills every lane.

A row of the left factor is made of *runs*: contiguous stretches of one length, at least `group`. If a run
does not divide into groups, its last step takes its last `group` elements, with zeros for those already taken.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from llvmlite import ir
from numba import types

from graphops.cpu.compiler.numba_adapter.instructions import alloca_once_value, unpack_tuple
from graphops.cpu.dialect.annotations import primitive
from graphops.cpu.dialect.types import PointerType, VectorType, call, shuffle, splat

PREFETCH_PARTS = 4
"""A tile prefetches one of this many parts of a panel."""

_CHAINS = 8  # It takes this many independent sums to keep two multipliers busy.
_UNROLLED_STEPS = 2  # of the tallest tile
_LINE_BYTES = 64
_INDEX, _WORD = ir.IntType(32), ir.IntType(64)


@contextmanager
def _loop(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """Emit `for index in range(start, stop, step)`, which LLVM will not unroll."""
    with builder.if_then(builder.icmp_signed("<", start, stop)):
        before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        index = builder.phi(_WORD)
        yield index
        following = builder.add(index, _WORD(step), flags=["nsw"])
        index.add_incoming(start, before)
        index.add_incoming(following, builder.block)
        hints = ir.MDValue(builder.module, [], name=str(len(builder.module.metadata)))
        hints.operands = hints, builder.module.add_metadata(["llvm.loop.unroll.disable"])
        builder.cbranch(builder.icmp_signed("<", following, stop), body, after).set_metadata("llvm.loop", hints)
        builder.position_at_end(after)


@contextmanager
def _once(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """As `_loop`, for a range of one index at most."""
    with builder.if_then(builder.icmp_signed("<", start, stop)):
        yield start


def _opaque(builder: Any, address: Any) -> Any:
    """Hide how an address was made.

    LLVM would step related rows one by one, where all can share an index. And it would keep the totals
    of all shapes of tile in the same registers, which makes their loops spill.
    """
    return builder.asm(ir.FunctionType(address.type, [address.type]), "", "=r,0", [address], side_effect=False)


class _Tile:
    """Emits the code for one shape of tile. A low one keeps several sums for each row, which steps take in turn."""

    def __init__(self, builder: Any, pointer: PointerType, rows: list[Any], group: int, panel: Any, ahead: Any) -> None:
        self.builder, self.rows, self.group = builder, rows, group
        self.vector = VectorType(pointer.stored, pointer.lanes * pointer.panel_vectors)
        self.panel, self.ahead = (alloca_once_value(builder, address) for address in (panel, ahead))
        self.zeros = ir.Constant(self.vector.llvm, None)
        turns = -(-_CHAINS // (len(rows) * pointer.panel_vectors))
        self.sums = [[alloca_once_value(builder, self.zeros) for _ in rows] for _ in range(turns)]

    def add_run(self, start: Any, length: Any, unrolled: int) -> None:
        builder, steps = self.builder, max(unrolled, len(self.sums))
        end = builder.add(start, length)
        for count in dict.fromkeys((steps, 1)):
            stop = builder.sub(end, builder.urem(length, _WORD(count * self.group)))
            with (_once if count < steps == 2 else _loop)(builder, start, stop, count * self.group) as index:
                for turn in range(count):
                    self._prefetch(turn)
                    self._step(builder.add(index, _WORD(turn * self.group)), turn)
            start = stop
        if self.group > 1:
            with builder.if_then(builder.icmp_signed("<", start, end)):
                last, width = builder.sub(end, _WORD(self.group)), self.vector.lanes
                places = ir.Constant(ir.VectorType(_INDEX, width), [lane % self.group for lane in range(width)])
                taken = splat(builder, builder.trunc(builder.sub(start, last), _INDEX), width)
                self._step(last, 0, builder.icmp_signed(">=", places, taken))

    def store(self, target: Any) -> None:
        """Store a vector for each row, which starts with its columns."""
        builder, width = self.builder, self.vector.lanes
        for row, (first, *others) in enumerate(zip(*self.sums, strict=True)):
            total = builder.load(first)
            for other in others:
                total = builder.fadd(total, builder.load(other))
            while (count := total.type.count) > width // self.group:
                is_one_column = self.group == width  # Then any lanes may be paired, and halves are the cheapest.
                halves = range(count // 2), range(count // 2, count)
                pairs = halves if is_one_column else (range(0, count, 2), range(1, count, 2))
                total = builder.fadd(*(shuffle(builder, total, total, list(picks)) for picks in pairs))
            padding = ir.Constant(total.type, None)
            total = shuffle(builder, total, padding, [min(lane, count) for lane in range(width)])
            address = builder.bitcast(builder.gep(target, [_WORD(row * width)]), total.type.as_pointer())
            builder.store(total, address, align=1)

    def _step(self, index: Any, turn: int, mask: Any = None) -> None:
        builder, vector = self.builder, self.vector
        weights = self._load(self._advance(self.panel, vector.lanes), vector.lanes)
        for row, total in zip(self.rows, self.sums[turn % len(self.sums)], strict=True):
            elements = self._repeated(builder.gep(row, [index]))
            if mask is not None:  # A zero weight alone would turn an infinity into NaN.
                elements = builder.select(mask, elements, self.zeros)
            operands = elements, weights, builder.load(total)
            builder.store(call(builder, f"llvm.fmuladd.{vector.suffix}", vector.llvm, *operands), total)

    def _repeated(self, address: Any) -> Any:
        elements = self._load(address, self.group)
        return shuffle(self.builder, elements, elements, [lane % self.group for lane in range(self.vector.lanes)])

    def _prefetch(self, turn: int) -> None:
        if len(self.rows) <= 2 or self.group > 1:  # With few rows, memory is already the limit.
            return
        part = max(1, self.vector.lanes // PREFETCH_PARTS)
        address = self.builder.bitcast(self._advance(self.ahead, part), ir.IntType(8).as_pointer())
        if turn * part * self.vector.element.bitwidth // 8 % _LINE_BYTES == 0:
            call(self.builder, "llvm.prefetch.p0", ir.VoidType(), address, _INDEX(0), _INDEX(2), _INDEX(1))

    def _advance(self, cursor: Any, elements: int) -> Any:
        address = self.builder.load(cursor)
        self.builder.store(self.builder.gep(address, [_WORD(elements)]), cursor)
        return address

    def _load(self, address: Any, count: int) -> Any:
        vector = ir.VectorType(self.vector.llvm.element, count)
        return self.builder.load(self.builder.bitcast(address, vector.as_pointer()), align=1)


@primitive
def multiply_tile(
    typer: Any, totals: Any, rows: Any, height: Any, runs: Any, length: Any, panel: Any, group: Any, ahead: Any
) -> Any:
    """Multiply the first `height` of a tuple of rows by a panel, and store a step's width for each in `totals`.

    `runs` is a table of the count and the offsets of a row's runs, or None for a single one. `group` is a
    power of two; unless it is 1, the other rows may be multiplied too. The memory at `ahead` is prefetched.
    """
    width, tallest = panel.lanes * panel.panel_vectors, len(rows)
    is_constant = isinstance(group, types.IntegerLiteral)
    groups = [group.literal_value] if is_constant else [1 << power for power in range(width.bit_length())]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, starts, given_height, table, run_length, weights, given_group, upcoming = arguments
        target, *starts = (_opaque(builder, address) for address in (target, *unpack_tuple(builder, starts)))
        done, impossible = builder.append_basic_block(), builder.append_basic_block()
        choice = builder.switch(builder.add(builder.mul(given_group, _WORD(tallest)), given_height), impossible)
        for size in groups:
            heights = range(1, tallest + 1) if size == 1 else (2, tallest)
            for lower, count in pairwise((0, *heights)):
                builder.position_at_end(builder.append_basic_block())
                for served in range(lower + 1, count + 1):
                    choice.add_case(size * tallest + served, builder.block)
                tile = _Tile(builder, panel, starts[:count], size, weights, upcoming)
                unrolled = _UNROLLED_STEPS if (size, count) == (1, tallest) else 1
                if runs == types.none:
                    tile.add_run(_WORD(0), run_length, unrolled)
                else:
                    with _loop(builder, _WORD(0), builder.load(table), 1) as run:
                        offset = builder.load(builder.gep(table, [builder.add(run, _WORD(1))]))
                        tile.add_run(offset, run_length, unrolled)
                tile.store(target)
                builder.branch(done)
        builder.position_at_end(impossible)
        builder.unreachable()
        builder.position_at_end(done)

    return types.none(totals, rows, types.int64, runs, types.int64, panel, types.int64, ahead), emit
