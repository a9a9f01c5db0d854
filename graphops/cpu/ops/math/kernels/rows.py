"""Generates the code of a fusion IR for one row: a pass for each round of reductions, and one for the results."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from graphops.cpu.compiler.numba_adapter.emitting import Emitter, Value
from graphops.cpu.dialect import Pointer, Vector, full, inline
from graphops.cpu.dialect.accumulators import accumulate, accumulate_first, across_lanes
from graphops.cpu.dialect.elements import read, rounded, write
from graphops.cpu.dialect.types import PointerType
from graphops.internal_ops.fusion.ir import REDUCTIONS, FusionIR, weight_of
from graphops.kernels.formulas import find_formula
from graphops.kernels.formulas.reductions import COMBINING
from graphops.kernels.storage import computed_as
from ops_registry.core.dtypes import HALVES
from ops_registry.core.traversal import sources_first

_VECTORS_AT_ONCE = ((8, 4), (200, 2), (math.inf, 1))
"""For fusion IRs up to each weight, how many vectors a loop works on side by side, to hide latency and its own cost."""

_WORTH_PARKING = 10  # the weight of a step that is stored for a later pass, rather than computed again


@inline
def _read_at(pointer: Pointer[Any], column: int, count: int, step: int) -> Vector:
    return read(pointer + column, count) if step else read(pointer, 1, 0)


class RowWriter:
    """Writes the code for the columns from `first` to `end`. `steps` points to each operand's stride, 0 or 1."""

    def __init__(
        self,
        code: Emitter,
        fusion: FusionIR,
        pointers: list[Value],
        steps: Value,
        first: Value,
        end: Value,
        cancel: Value,
    ) -> None:
        self._code, self._fusion, self._first, self._end = code, fusion, first, end
        self._cancel = cancel if fusion.reduces else None  # Only a reduction makes a whole row one unit.
        self._like = pointers[0].type
        self._results = dict(zip(fusion.results, pointers[len(fusion.operands) :], strict=True))
        self._vectors = next(vectors for weight, vectors in _VECTORS_AT_ONCE if fusion.weight <= weight)
        self._uniform: dict[int, Value] = {}
        self._in_memory: dict[int, tuple[Value, Value | int]] = {
            number: (pointers[number], code.call(operator.getitem, steps, number) if step is None else step)
            for number, (_, step) in enumerate(fusion.operands)
        }
        self._vacant = [value for value in fusion.results if not fusion.uniform[value]]

    def write(self) -> None:
        fusion = self._fusion
        varying = list(self._vacant)
        for depth in range(max(fusion.depths) + 1):
            wanted = [value for value, known in enumerate(fusion.depths) if known == depth and fusion.uniform[value]]
            steps = fusion.numbered_steps
            if reductions := [value for value in wanted if value in steps and steps[value].name in REDUCTIONS]:
                self._reduce(reductions, needed_later=self._needed_for(varying))
            for value in wanted:
                if value in self._in_memory:
                    self._uniform[value] = self._code.call(read, self._in_memory[value][0], 1, 0)
                elif value not in reductions:
                    self._uniform[value] = self._applied(value, self._uniform)
        if varying:
            self._pass(varying, {value: self._results[value] for value in varying})
        for value in fusion.results:
            if fusion.uniform[value]:
                self._code.call(write, self._results[value], self._uniform[value], 1)

    def _reduce(self, reductions: list[int], needed_later: list[int]) -> None:
        """Sums are taken in double precision."""
        code, fusion, steps = self._code, self._fusion, self._fusion.numbered_steps
        terms = {value: steps[value].arguments[0] for value in reductions}
        combine, totals = {}, {}
        for value in reductions:
            name, identity = COMBINING[steps[value].name]
            dtype = "float64" if name == "AddV2" else computed_as(steps[value].dtype)
            combine[value], nothing = find_formula(name, [dtype]), code.call(full, self._pointer_to(dtype), identity)
            totals[value] = [code.variable(nothing) for _ in range(self._vectors)]

        def add_terms(vector: int, values: dict[int, Value], count: Value | int) -> None:
            for value in reductions:
                total = totals[value][vector]
                arguments = combine[value], code.get(total), self._settled(terms[value], values)
                whole = isinstance(count, int)
                code.set(
                    total,
                    code.call(accumulate, *arguments) if whole else code.call(accumulate_first, *arguments, count),
                )

        parked = self._park(value for value in self._needed_for(terms.values()) if value in needed_later)
        self._pass(terms.values(), parked, add_terms)
        self._in_memory |= {value: (pointer, 1) for value, pointer in parked.items()}
        for value in reductions:
            total, *others = map(code.get, totals[value])
            for other in others:
                total = code.call(combine[value], total, other)
            total = code.call(across_lanes, combine[value], total)
            if steps[value].name == "Mean":
                total = code.call(find_formula("Mean", [fusion.dtypes[value]]), total, self._end)
            self._uniform[value] = total

    def _park(self, candidates: Iterable[int]) -> dict[int, Value]:
        """Spill costly values into the results' memory, which only the last pass writes, for a later pass to read."""
        fusion, parked = self._fusion, {}
        for value in candidates:
            if value not in self._in_memory and weight_of(fusion.numbered_steps[value].name) >= _WORTH_PARKING:
                for result in self._vacant:
                    if fusion.dtypes[result] == fusion.dtypes[value]:
                        parked[value] = self._results[result]
                        self._vacant.remove(result)
                        break
        return parked

    def _needed_for(self, values: Iterable[int]) -> list[int]:
        """Return what a pass must read or compute to have `values`, in order."""
        uniform, steps = self._fusion.uniform, self._fusion.numbered_steps

        def varying(values: Iterable[int]) -> list[int]:
            return [value for value in values if not uniform[value]]

        return sources_first(varying(values), lambda v: [] if v in self._in_memory else varying(steps[v].arguments))

    def _pass(
        self,
        wanted: Iterable[int],
        stored: dict[int, Value],
        use: Callable[[int, dict[int, Value], Value | int], None] | None = None,
    ) -> None:
        """Loop over groups of whole vectors, then over the rest. Nothing is stored before all has been read."""
        code, lanes, needed = self._code, self._like.lanes, self._needed_for(wanted)

        def compute(columns: list[Value], count: Value | int) -> None:
            vectors = [dict(self._uniform) for _ in columns]
            for value in needed:
                for column, values in zip(columns, vectors, strict=True):
                    if value in self._in_memory:
                        pointer, step = self._in_memory[value]
                        values[value] = code.call(_read_at, pointer, column, count, step)
                    else:
                        values[value] = self._applied(value, values)
            for vector, (column, values) in enumerate(zip(columns, vectors, strict=True)):
                for value, pointer in stored.items():
                    code.call(write, code.call(operator.add, pointer, column), values[value], count)
                if use:
                    use(vector, values, count)

        counter, stride = code.variable(self._first), self._vectors * lanes
        if self._vectors > 1:
            with code.loop(counter, self._end, least=stride, step=stride, cancel=self._cancel) as column:
                compute([code.call(operator.add, column, offset) for offset in range(0, stride, lanes)], lanes)
        with code.loop(counter, self._end, least=1, step=lanes, cancel=self._cancel) as column:
            compute([column], code.call(operator.sub, self._end, column))

    def _applied(self, value: int, values: dict[int, Value]) -> Value:
        step, dtypes = self._fusion.numbered_steps[value], self._fusion.dtypes
        formula = find_formula(step.name, [dtypes[number] for number in (*step.arguments, value)])
        return self._code.call(formula, *(self._settled(argument, values) for argument in step.arguments))

    def _settled(self, value: int, values: dict[int, Value]) -> Value:
        """Round a value as storing and loading it would, so that fusing changes no bit."""
        step = self._fusion.numbered_steps.get(value)
        if step is None or not (step.name in ("Cast", *REDUCTIONS) or step.dtype in HALVES):
            return values[value]
        return self._code.call(rounded, self._pointer_to(step.dtype), values[value])

    def _pointer_to(self, dtype: str) -> Value:
        return self._code.null(PointerType(dtype, self._like.lanes, self._like.panel_vectors))
