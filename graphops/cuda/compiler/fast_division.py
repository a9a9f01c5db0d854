"""Tracing a formula with divisions that take two instructions, for kernels whose time is the latency of one thread.

An exact quotient of float32s takes ten and a branch, which no other work can overlap. This one is within 2 ulp, and is
0 if the divisor is above 2**126. Those of float64s stay exact.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphops.cuda.compiler.dialect import IS_SIMULATED, cuda
from graphops.cuda.compiler.tracing import FormulaTrace, Scalar


class _FastScalar(Scalar):
    def __truediv__(self, other: Any) -> Scalar:
        return self.apply("divide({0}, {1})", other)

    def __rtruediv__(self, other: Any) -> Scalar:
        return self.apply("divide({1}, {0})", other)


class FastDivisionTrace(FormulaTrace):
    def assign(self, expression: str, dtype: str) -> Scalar:
        result = super().assign(expression, dtype)
        return _FastScalar(self, result.name, dtype) if dtype == "float32" else result

    def function(self, parameters: list[str], **names: Any) -> Callable[..., Any]:
        return super().function(parameters, divide=np.divide if IS_SIMULATED else cuda.libdevice.fast_fdividef, **names)
