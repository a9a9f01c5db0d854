"""Scans (prefix sums): cumulative sums, products and log-sum-exps."""

from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Gradients,
    Input,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    index_type,
    output,
    port,
    precise,
    shapes,
)

__all__ = ["Cumprod", "Cumsum", "CumulativeLogsumexp"]


class Scan(Operation, registered=False):
    """Base of the scans, which combine each element of `x` with those before it along `axis`, by a NumPy `ufunc`."""

    x: Input = port(TypeVariable("T", dtypes.NUMBERS))
    axis: Input = port(index_type("Tidx"), rank=0, static=True)
    _: KW_ONLY
    exclusive: bool = False
    reverse: bool = False
    out = output("T")

    ufunc: ClassVar[np.ufunc]

    def infer(self, x: Spec, axis: Spec) -> shapes.Dims:
        if axis.has_value:
            shapes.axis_of(axis.integer("axis"), x.rank)
        return x.dims

    def reference(self, x: Array, axis: Array) -> Array:
        step = -1 if self.reverse else 1
        terms = np.moveaxis(precise(x), axis.item(), 0)[::step]
        totals = self.ufunc.accumulate(terms, 0, terms.dtype)
        if self.exclusive:
            totals = np.concatenate([np.full_like(totals[:1], self.ufunc.identity), totals[:-1]])
        return np.moveaxis(totals[::step], 0, axis.item())

    def _sum_over_dependents(self, terms: Operand) -> Operand:
        """For each input, sum the terms of the outputs that it went into."""
        return Cumsum(terms, self.axis, exclusive=self.exclusive, reverse=not self.reverse)


class Cumsum(Scan):
    """Cumulative sum (prefix sum) along `axis` (`np.cumsum`). The CPU accumulates floats in float64.

    `[a, b, c]` gives `[a, a + b, a + b + c]`. `exclusive` leaves each element out of its own sum, which gives
    `[0, a, a + b]`, and `reverse` starts from the far end, which gives `[a + b + c, b + c, c]`.
    """

    ufunc = np.add

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": self._sum_over_dependents(grad)}


class Cumprod(Scan):
    """Cumulative product along `axis` (`np.cumprod`). The CPU accumulates floats in float64.

    `exclusive` and `reverse` work as in `Cumsum`; an exclusive product starts with 1.
    """

    ufunc = np.multiply

    def gradient(self, grad: Tensor) -> Gradients:
        """Divide each factor out of its products, or leave it out of them if it is zero.

        Zeros after the first have no slope. The second has a term of its own so that second derivatives hold.
        """
        is_zero = ops.Equal(self.x, 0)
        zeros_so_far = Cumsum(ops.Cast(is_zero, DstT=np.int32), self.axis, reverse=self.reverse)
        slope: Operand = self._sum_over_dependents(grad * self.out) / ops.SelectV2(is_zero, 1, self.x)
        for ordinal in (1, 2):
            chosen = is_zero & ops.Equal(zeros_so_far, ordinal)
            others = Cumprod(ops.SelectV2(chosen, 1, self.x), self.axis, exclusive=self.exclusive, reverse=self.reverse)
            slope = ops.SelectV2(chosen, self._sum_over_dependents(grad * others), slope)
        return {"x": slope}


class CumulativeLogsumexp(Scan):
    """Cumulative log-sum-exp along `axis`: `log(cumsum(exp(x)))`, without overflow (`torch.logcumsumexp`).

    `exclusive` and `reverse` work as in `Cumsum`; an exclusive scan starts with -inf.
    """

    x: Input = port(TypeVariable("T", dtypes.FLOATS))

    ufunc = np.logaddexp

    def gradient(self, grad: Tensor) -> Gradients:
        """Sum `grad * exp(x - out)` over the outputs that each input went into, by a reverse scan for each sign."""

        def part(signed: Tensor) -> Operand:
            logs = ops.SelectV2(signed > 0, ops.Log(signed) - self.out, -np.inf)
            totals = CumulativeLogsumexp(logs, self.axis, exclusive=self.exclusive, reverse=not self.reverse)
            return ops.Exp(totals + self.x)

        return {"x": part(grad) - part(-grad)}
