"""Combining many elements into one. A team of threads takes each result, and sums stay in their own dtype."""

from collections.abc import Callable

import numpy as np

from graphops.cuda.compiler.dialect import block, block_count, cuda
from graphops.cuda.compiler.formulas import function_of
from graphops.cuda.compiler.layouts import across_team, offsets, seat
from graphops.kernels.arguments import Pointer, T, Table, X


def fold(side: int, dtype: str, formula: str, finishing: str) -> Callable[..., None]:
    threads, number = side**2, getattr(np, dtype)
    combine, finish = function_of(formula, dtype, dtype), function_of(finishing, dtype, dtype)
    across = across_team(combine)

    def kernel(
        count: int,
        x: Pointer[T],
        out: Pointer[T],
        kept: Table,
        combined: Table,
        terms: int,
        span: int,
        parts: int,
        team: int,
        spacing: int,
        identity: T,
        divisor: int,
    ) -> None:
        """Combine `x` into `count` results. Each has a part for every `span` of its `terms`."""
        shared = cuda.shared.array(threads, number)
        teams, (mine, lane) = threads // team, seat(team, spacing)
        for first in range(block() * teams, count * parts, block_count() * teams):
            part = (first + mine) // count
            start, place, _ = offsets(kept, first + mine - part * count)
            total = identity
            for term in range(part * span + lane, min(terms, (part + 1) * span), team):
                total = combine(total, x[start + offsets(combined, term)[0]])
            total = across(shared, total, team, spacing)
            if lane == 0 and part < parts:
                out[place + part * count] = finish(total, number(divisor))

    return kernel


def find_extremes(side: int, dtype: str, index: str, comparison: str, formula: str) -> Callable[..., None]:
    threads, number, beats = side**2, getattr(np, dtype), function_of(comparison, dtype, dtype, result="bool")
    best_across = across_team(function_of(formula, dtype, dtype))
    first_across = across_team(function_of("Minimum", "int64", "int64"))

    def kernel(
        count: int, x: Pointer[T], out: Pointer[X], length: int, inner: int, team: int, spacing: int, worst: T
    ) -> None:
        """Search the middle axis of `[outer, length, inner]`."""
        values = cuda.shared.array(threads, number)
        places = cuda.shared.array(threads, np.int64)
        teams, (mine, lane) = threads // team, seat(team, spacing)
        for first in range(block() * teams, count, block_count() * teams):
            unit, best, place = first + mine, worst, 0
            start = unit // inner * length * inner + unit % inner
            for i in range(lane, length if unit < count else 0, team):
                if beats(x[start + i * inner], best):
                    best, place = x[start + i * inner], i
            is_best = best == best_across(values, best, team, spacing)
            place = first_across(places, place if is_best else length, team, spacing)
            if lane == 0 and unit < count:
                out[unit] = place

    return kernel
