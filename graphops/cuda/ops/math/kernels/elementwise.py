"""The kernel generated from a fusion IR. A team of threads takes a row, or without a reduction a piece of one.

A thread finds its row once, and then reads several elements of each operand before it uses the first. That keeps
enough loads in flight for the memory to set the pace.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphops.cuda.compiler import dialect
from graphops.cuda.compiler.dialect import launch_bounds, my_units
from graphops.cuda.compiler.formulas import applied, decoded, encoded, function_of
from graphops.cuda.compiler.layouts import across_team, divided
from graphops.cuda.compiler.tracing import FormulaTrace, Scalar
from graphops.internal_ops.fusion.ir import REDUCTIONS, FusionIR
from graphops.kernels.arguments import Pointer, T, Table
from graphops.kernels.formulas.reductions import COMBINING
from graphops.kernels.storage import computed_as, stored_as
from ops_registry.core.traversal import sources_first

ABREAST = 4
"""The most elements of a row that a thread reads at once."""

_MOST_HELD = 24  # elements of all operands together, which registers hold
_HEAVY = 120  # the weight of a group whose arithmetic hides its loads anyway
_FEW_POINTERS = 6  # which leave a light group half the usual registers, so that twice the threads can run
_RUN = 256  # A thread sums this many terms at a time, so that rounding errors add up slowly.
_DIALECT = "advanced", "as_pointer", "block", "block_count", "cuda", "rolled", "thread", "unrolled"


def fused_kernel(side: int, fusion: str) -> Callable[..., None]:
    """Make the kernel of a fusion IR, for `count` teams of `1 << team_bits` threads.

    A row has `width` elements, in `pieces` of `span`. `layout` has an entry for the row and for each of `rank` axes
    around it, innermost first: a size, and each pointer's stride.
    """
    writer = _Writer(FusionIR.parse(fusion), side**2)
    pointers = {f"pointer{number}": getattr(np, stored_as(dtype)) for number, dtype in enumerate(writer.stored)}
    parameters: dict[str, Any] = dict.fromkeys(["count", "team_bits", "width", "pieces", "span", "rank"], int)
    parameters["layout"] = Table
    parameters |= {name: Pointer.__class_getitem__(dtype) for name, dtype in pointers.items()}  # type: ignore[attr-defined]
    kernel = writer.trace.function(list(parameters), **writer.names)
    kernel.__annotations__ = parameters
    return launch_bounds(side**2, blocks=4 if writer.is_light else 2)(kernel)


class _Writer:
    def __init__(self, fusion: FusionIR, threads: int) -> None:
        self.trace, self._fusion, self._threads = FormulaTrace(), fusion, threads
        self.stored = [fusion.dtypes[value] for value in (*range(len(fusion.operands)), *fusion.results)]
        self.names: dict[str, Any] = {name: getattr(dialect, name) for name in _DIALECT} | {"divided": divided}
        self._varying = [value for value in range(len(fusion.operands)) if not fusion.uniform[value]]
        fitting = (n for n in (ABREAST, ABREAST // 2) if n * len(self._varying) <= _MOST_HELD)
        self._abreast = 1 if fusion.weight > _HEAVY else next(fitting, 1)
        is_narrow = all(np.dtype(stored_as(dtype)).itemsize <= 4 for dtype in fusion.dtypes)
        self.is_light = is_narrow and len(self.stored) <= _FEW_POINTERS and fusion.weight <= _HEAVY
        self._write_rows()

    @contextmanager
    def _block(self, head: str) -> Iterator[None]:
        self.trace.write(head)
        self.trace.indent += 1
        yield
        self.trace.indent -= 1

    def _write_rows(self) -> None:
        """Teams past the last row repeat it without a column, since all must take part in each reduction."""
        fusion, steps, write = self._fusion, self._fusion.numbered_steps, self.trace.write
        reductions = [value for value, step in steps.items() if step.name in REDUCTIONS]
        for dtype in sorted({computed_as(fusion.dtypes[value]) for value in reductions}):
            write(f"shared_{dtype} = as_pointer(cuda.shared.array({self._threads}, {dtype}))")
        for value in self._varying:
            write(f"held{value} = as_pointer(cuda.local.array({self._abreast}, {stored_as(self.stored[value])}))")
        write(f"team, teams = 1 << team_bits, {self._threads} >> team_bits")
        write(f"me, first = thread() & {self._threads - 1}, block() * teams")
        with self._block("while first < count:"):
            write("unit, lane = first + (me >> team_bits), me & team - 1")
            write("first += block_count() * teams")
            self._locate()
            known = self._computed([value for value in range(len(fusion.operands)) if fusion.uniform[value]], {})
            for value in (value for value in steps if fusion.uniform[value]):
                known[value] = self._reduced(value, known) if value in reductions else self._applied(value, known)
            per_row = [value for value in fusion.results if fusion.reduces and fusion.uniform[value]]
            if per_column := [value for value in fusion.results if value not in per_row]:
                self._rewind()
                with self._columns("left", per_column, known) as values:
                    self._store(per_column, values)
            if per_row:
                with self._block("if unit < count and lane == 0:"):
                    self._rewind()
                    self._store(per_row, known)

    def _locate(self) -> None:
        """Write the lines that find how many `columns` a thread takes, and the first of them in each pointer."""
        write, numbers, words = self.trace.write, range(len(self.stored)), len(self.stored) + 1
        if self._fusion.reduces:
            write("rest, start, length = min(unit, count - 1), lane, width")
        else:
            write("rest, piece = divided(unit, pieces) if unit >= pieces else (0, unit)")
            write("start, length = piece * span + lane, min(span, width - piece * span)")
        write("columns = int32(length - lane + team - 1 >> team_bits if unit < count else 0)")
        for number in numbers:
            write(f"at{number}, jump{number} = start * layout[{number + 1}], layout[{number + 1}] << team_bits")
        with self._block("for axis in rolled(range(rank)):"):
            write(f"entry = advanced(layout, (axis + 1) * {words})")
            write("rest, index = divided(rest, entry[0]) if axis + 1 < rank else (0, rest)")
            for number in numbers:
                write(f"at{number} += index * entry[{number + 1}]")

    def _rewind(self) -> None:
        """Write the lines that start a pass over a thread's columns, of which some are `left`."""
        self.trace.write("left = columns")
        for number in range(len(self.stored)):
            self.trace.write(f"here{number} = advanced(pointer{number}, at{number})")

    @contextmanager
    def _columns(self, count: str, wanted: Sequence[int], known: dict[int, Scalar]) -> Iterator[dict[int, Scalar]]:
        """Write a loop that computes some values for each of the next `count` columns."""
        write, each = self.trace.write, f"for k in unrolled(range({self._abreast})):"
        groups = f"{count} + {self._abreast - 1} >> {self._abreast.bit_length() - 1}"
        with self._block(f"for _ in rolled(range({groups})):"):
            if read := [value for value in self._needed(wanted, known) if value in self._varying]:
                with self._block(each):
                    for value in read:
                        zero = f"{stored_as(self.stored[value])}(0)"
                        write(f"held{value}[k] = here{value}[0] if int32(k) < left else {zero}")
                        write(f"here{value} = advanced(here{value}, jump{value})")
            with self._block(each), self._block("if int32(k) < left:"):
                yield self._computed(wanted, known)
            write(f"left = int32(left - {self._abreast})")

    def _reduced(self, value: int, known: dict[int, Scalar]) -> Scalar:
        trace, step = self.trace, self._fusion.numbered_steps[value]
        (name, identity), dtype, (term,) = COMBINING[step.name], computed_as(step.dtype), step.arguments
        combine, across, nothing = f"combine{value}", f"across{value}", trace.converted(identity, dtype)
        self.names[combine] = function_of(name, dtype, dtype)
        self.names[across] = across_team(self.names[combine])
        trace.write(f"total{value} = {nothing}")
        self._rewind()
        with self._block("while left > 0:"):
            trace.write(f"run{value} = {nothing}")
            with self._columns(f"min(left, {_RUN})", [term], known) as values:
                trace.write(f"run{value} = {combine}(run{value}, {values[term]})")
            trace.write(f"total{value} = {combine}(total{value}, run{value})")
        total = trace.assign(f"{across}(shared_{dtype}, total{value}, team, 1)", dtype)
        if step.name == "Mean":
            total = trace.assign(f"{total} / {dtype}(width)", dtype)
        return decoded(encoded(total, step.dtype), step.dtype)

    def _needed(self, wanted: Sequence[int], known: dict[int, Scalar]) -> list[int]:
        """Return some values after all that they depend on, but for those that are known."""
        steps = self._fusion.numbered_steps
        found = sources_first(wanted, lambda v: steps[v].arguments if v in steps and v not in known else ())
        return [value for value in found if value not in known]

    def _computed(self, wanted: Sequence[int], known: dict[int, Scalar]) -> dict[int, Scalar]:
        """Write the lines that compute some values, and all that they need."""
        values = dict(known)
        for value in self._needed(wanted, known):
            if value in self._fusion.numbered_steps:
                values[value] = self._applied(value, values)
            else:
                element = f"held{value}[k]" if value in self._varying else f"pointer{value}[at{value}]"
                dtype = self.stored[value]
                values[value] = decoded(self.trace.assign(element, stored_as(dtype)), dtype)
        return values

    def _applied(self, value: int, values: dict[int, Scalar]) -> Scalar:
        (name, dtype, arguments), dtypes = self._fusion.numbered_steps[value], self._fusion.dtypes
        return applied(name, [values[each] for each in arguments], [dtypes[each] for each in arguments], dtype)

    def _store(self, results: Iterable[int], values: dict[int, Scalar]) -> None:
        for value in results:
            number = len(self._fusion.operands) + self._fusion.results.index(value)
            self.trace.write(f"here{number}[0] = {encoded(values[value], self.stored[number])}")
            self.trace.write(f"here{number} = advanced(here{number}, jump{number})")


def progression(side: int, dtype: str) -> Callable[..., None]:
    number = getattr(np, dtype)

    def kernel(count: int, first: Pointer[T], delta: Pointer[T], out: Pointer[T]) -> None:
        for position in my_units(count):
            out[position] = first[0] + number(position) * delta[0]

    return kernel
