"""The kernel generated from a fusion IR. A thread takes an element, or with a reduction a team takes a row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphops.cuda.compiler import dialect
from graphops.cuda.compiler.dialect import my_units
from graphops.cuda.compiler.formulas import applied, decoded, encoded, function_of
from graphops.cuda.compiler.layouts import across_team
from graphops.cuda.compiler.tracing import FormulaTrace, Scalar
from graphops.internal_ops.fusion.ir import REDUCTIONS, FusionIR
from graphops.kernels.arguments import Pointer, T, Table
from graphops.kernels.formulas.reductions import COMBINING
from graphops.kernels.storage import computed_as, stored_as
from ops_registry.core.traversal import sources_first

_RUN = 256  # A thread sums this many terms at a time, so that rounding errors add up slowly.


def fused_kernel(side: int, fusion: str) -> Callable[..., None]:
    """Make the kernel of a fusion IR.

    `layout` gives each pointer's offset for each of `count` rows, and `steps` its stride along a row.

    Without a reduction, a row is one element.
    """
    writer = _Writer(FusionIR.parse(fusion), side**2)
    pointers = {f"pointer{number}": getattr(np, stored_as(dtype)) for number, dtype in enumerate(writer.stored)}
    parameters: dict[str, Any] = {"count": int, "layout": Table, "width": int, "steps": Table, "team": int}
    parameters |= {name: Pointer.__class_getitem__(dtype) for name, dtype in pointers.items()}  # type: ignore[attr-defined]
    kernel = writer.trace.function(list(parameters), **writer.names)
    kernel.__annotations__ = parameters
    return kernel


class _Writer:
    def __init__(self, fusion: FusionIR, threads: int) -> None:
        self.trace, self._fusion, self._threads = FormulaTrace(), fusion, threads
        self.stored = [fusion.dtypes[value] for value in (*range(len(fusion.operands)), *fusion.results)]
        self.names: dict[str, Any] = {
            name: getattr(dialect, name) for name in ("cuda", "block", "block_count", "thread", "my_units")
        }
        if fusion.reduces:
            self._write_rows()
        else:
            with self._block("for row in my_units(count):"):
                self._locate()
                self._store(fusion.results, self._computed(fusion.results, {}, ""), "")

    @contextmanager
    def _block(self, head: str) -> Iterator[None]:
        self.trace.write(head)
        self.trace.indent += 1
        yield
        self.trace.indent -= 1

    def _locate(self) -> None:
        write, numbers = self.trace.write, range(len(self.stored))
        write(f"rest = row; {' = '.join(f'at{number}' for number in numbers)} = 0")
        with self._block("for axis in range(layout[0]):"):
            write(f"entry, index = 2 + axis * {len(numbers) + 1}, rest")
            write("if axis + 1 < layout[0]: rest = index // layout[entry]; index -= rest * layout[entry]")
            for number in numbers:
                write(f"at{number} += index * layout[entry + {number + 1}]")

    def _write_rows(self) -> None:
        """Teams past the last row repeat it without a column, since all must reach each barrier."""
        fusion, steps, write = self._fusion, self._fusion.numbered_steps, self.trace.write
        reductions = [value for value, step in steps.items() if step.name in REDUCTIONS]
        for dtype in sorted({computed_as(fusion.dtypes[value]) for value in reductions}):
            write(f"shared_{dtype} = cuda.shared.array({self._threads}, {dtype})")
        write(f"teams, lane = {self._threads} // team, thread() % team")
        with self._block("for first in range(block() * teams, count, block_count() * teams):"):
            write("row = first + thread() // team")
            write("is_real = row < count")
            write("row, end = min(row, count - 1), width if is_real else 0")
            self._locate()
            known = self._computed([value for value in range(len(fusion.operands)) if fusion.uniform[value]], {}, "")
            for value in (value for value in steps if fusion.uniform[value]):
                known[value] = self._reduced(value, known) if value in reductions else self._applied(value, known)
            if varying := [value for value in fusion.results if not fusion.uniform[value]]:
                with self._block("for column in range(lane, end, team):"):
                    self._store(varying, self._computed(varying, known, "column"), "column")
            if uniform := [value for value in fusion.results if fusion.uniform[value]]:
                with self._block("if is_real and lane == 0:"):
                    self._store(uniform, known, "")

    def _reduced(self, value: int, known: dict[int, Scalar]) -> Scalar:
        trace, step = self.trace, self._fusion.numbered_steps[value]
        (name, identity), dtype, (term,) = COMBINING[step.name], computed_as(step.dtype), step.arguments
        combine, across, nothing = f"combine{value}", f"across{value}", trace.converted(identity, dtype)
        self.names[combine] = function_of(name, dtype, dtype)
        self.names[across] = across_team(self.names[combine])
        trace.write(f"total{value} = {nothing}")
        with self._block(f"for start in range(lane, end, {_RUN} * team):"):
            trace.write(f"run{value} = {nothing}")
            with self._block(f"for column in range(start, min(end, start + {_RUN} * team), team):"):
                trace.write(f"run{value} = {combine}(run{value}, {self._computed([term], known, 'column')[term]})")
            trace.write(f"total{value} = {combine}(total{value}, run{value})")
        total = trace.assign(f"{across}(shared_{dtype}, total{value}, team, 1)", dtype)
        if step.name == "Mean":
            total = trace.assign(f"{total} / {dtype}(width)", dtype)
        return decoded(encoded(total, step.dtype), step.dtype)

    def _computed(self, wanted: Sequence[int], known: dict[int, Scalar], column: str) -> dict[int, Scalar]:
        """Write the lines that read or compute some values, and all that they need."""
        steps, values = self._fusion.numbered_steps, dict(known)
        for value in sources_first(wanted, lambda v: steps[v].arguments if v in steps and v not in known else ()):
            if value in steps and value not in known:
                values[value] = self._applied(value, values)
            elif value not in known:
                dtype = self.stored[value]
                values[value] = decoded(self.trace.assign(_element(value, column), stored_as(dtype)), dtype)
        return values

    def _applied(self, value: int, values: dict[int, Scalar]) -> Scalar:
        (name, dtype, arguments), dtypes = self._fusion.numbered_steps[value], self._fusion.dtypes
        return applied(name, [values[each] for each in arguments], [dtypes[each] for each in arguments], dtype)

    def _store(self, results: Iterable[int], values: dict[int, Scalar], column: str) -> None:
        for value in results:
            number = len(self._fusion.operands) + self._fusion.results.index(value)
            self.trace.write(f"{_element(number, column)} = {encoded(values[value], self.stored[number])}")


def _element(pointer: int, column: str) -> str:
    return f"pointer{pointer}[at{pointer}" + (f" + {column} * steps[{pointer}]]" if column else "]")


def progression(side: int, dtype: str) -> Callable[..., None]:
    number = getattr(np, dtype)

    def kernel(count: int, first: Pointer[T], delta: Pointer[T], out: Pointer[T]) -> None:
        for position in my_units(count):
            out[position] = first[0] + number(position) * delta[0]

    return kernel
