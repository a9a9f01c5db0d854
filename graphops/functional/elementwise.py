"""Arithmetic on each element, with NumPy's broadcasting. Where results need fractions, integers become float64."""

import builtins
import math
from collections.abc import Callable

from graphops.functional.arguments import alike, as_tensor, astype, composite, inexact
from ops_registry import InvalidArgumentError, Tensor, ops
from ops_registry.core import Operand, TensorLike, dtypes

__all__ = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atanh", "ceil", "clip", "cos", "cosh", "divide", "exp",
    "expm1", "floor", "frac", "log", "log1p", "log1pexp", "log2", "log10", "maximum", "minimum", "multiply",
    "negative", "pow", "reciprocal", "round", "rsqrt", "sigmoid", "sign", "sin", "sinh", "sqrt", "square",
    "squared_error", "subtract", "tan", "tanh", "trunc",
]  # fmt: skip


def _of_floats(name: str, op: Callable[[Tensor], Operand], result: str) -> Callable[[TensorLike], Tensor]:
    def function(x: TensorLike) -> Tensor:
        return op(*inexact(x)).as_tensor()

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Return {result}."
    return composite(function)


reciprocal = _of_floats("reciprocal", ops.Reciprocal, "`1 / x`")
sqrt = _of_floats("sqrt", ops.Sqrt, "the square root")
rsqrt = _of_floats("rsqrt", ops.Rsqrt, "`1 / sqrt(x)`")
exp = _of_floats("exp", ops.Exp, "`e ** x`")
expm1 = _of_floats("expm1", ops.Expm1, "`exp(x) - 1`, accurately near zero")
log = _of_floats("log", ops.Log, "the natural logarithm")
log1p = _of_floats("log1p", ops.Log1p, "`log(1 + x)`, accurately near zero")
log1pexp = _of_floats("log1pexp", ops.Softplus, "`log(1 + exp(x))`, without overflow")
sigmoid = _of_floats("sigmoid", ops.Sigmoid, "`1 / (1 + exp(-x))`")
sin = _of_floats("sin", ops.Sin, "the sine")
cos = _of_floats("cos", ops.Cos, "the cosine")
tan = _of_floats("tan", ops.Tan, "the tangent")
asin = _of_floats("asin", ops.Asin, "the inverse sine")
acos = _of_floats("acos", ops.Acos, "the inverse cosine")
atan = _of_floats("atan", ops.Atan, "the inverse tangent")
sinh = _of_floats("sinh", ops.Sinh, "the hyperbolic sine")
cosh = _of_floats("cosh", ops.Cosh, "the hyperbolic cosine")
tanh = _of_floats("tanh", ops.Tanh, "the hyperbolic tangent")
asinh = _of_floats("asinh", ops.Asinh, "the inverse hyperbolic sine")
acosh = _of_floats("acosh", ops.Acosh, "the inverse hyperbolic cosine")
atanh = _of_floats("atanh", ops.Atanh, "the inverse hyperbolic tangent")


@composite
def log2(x: TensorLike) -> Tensor:
    """Return the logarithm to base 2, which is exact at powers of 2."""
    return _logarithm(x, 2)


@composite
def log10(x: TensorLike) -> Tensor:
    """Return the logarithm to base 10, which is exact at powers of 10."""
    return _logarithm(x, 10)


def _logarithm(x: TensorLike, base: int) -> Tensor:
    (x,) = inexact(x)
    quotient = log(x) / math.log(base)
    if dtypes.is_in(x.dtype, dtypes.COMPLEX):
        return quotient
    whole = round(quotient)  # The quotient alone gives 2.9999999999999996 for log10(1000).
    is_power = ops.Equal(base**whole, x) & ops.IsFinite(whole)
    return quotient + ops.StopGradient(ops.SelectV2(is_power, whole - quotient, 0))


@composite
def add(x: TensorLike, y: TensorLike) -> Tensor:
    """Return `x + y`."""
    x, y = alike(x, y)
    return x + y


@composite
def subtract(x: TensorLike, y: TensorLike) -> Tensor:
    """Return `x - y`."""
    return ops.Sub(*alike(x, y)).z


@composite
def multiply(x: TensorLike, y: TensorLike) -> Tensor:
    """Return `x * y`."""
    return ops.Mul(*alike(x, y)).z


@composite
def divide(x: TensorLike, y: TensorLike) -> Tensor:
    """Return `x / y`."""
    return ops.RealDiv(*inexact(x, y)).z


@composite
def pow(x: TensorLike, y: TensorLike) -> Tensor:
    """Return `x ** y`."""
    return ops.Pow(*alike(x, y)).z


@composite
def squared_error(x: TensorLike, y: TensorLike) -> Tensor:
    """Return the square of `x - y`."""
    return ops.SquaredDifference(*alike(x, y)).z


@composite
def maximum(x: TensorLike, y: TensorLike) -> Tensor:
    """Return the greater of each pair, or NaN if either is NaN."""
    return ops.Maximum(*alike(x, y)).z


@composite
def minimum(x: TensorLike, y: TensorLike) -> Tensor:
    """Return the lesser of each pair, or NaN if either is NaN."""
    return ops.Minimum(*alike(x, y)).z


@composite
def clip(x: TensorLike, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    """Return `x` held between the bounds that are given. Where they cross, `max` wins."""
    raised = as_tensor(x) if min is None else maximum(x, min)
    return raised if max is None else minimum(raised, max)


@composite
def negative(x: TensorLike) -> Tensor:
    """Return `-x`."""
    x = as_tensor(x)
    return 0 - x if dtypes.is_in(x.dtype, dtypes.UNSIGNED) else -x


@composite
def abs(x: TensorLike) -> Tensor:
    """Return the magnitude, which is real for complex numbers too."""
    return builtins.abs(as_tensor(x))


@composite
def sign(x: TensorLike) -> Tensor:
    """Return -1, 0 or 1, or NaN for NaN."""
    x = as_tensor(x)
    return minimum(x, 1) if dtypes.is_in(x.dtype, dtypes.UNSIGNED) else ops.Sign(x).y


@composite
def square(x: TensorLike) -> Tensor:
    """Return `x * x`."""
    return ops.Square(x).y


@composite
def floor(x: TensorLike) -> Tensor:
    """Return `x` rounded down."""
    x = as_tensor(x)
    return x if _is_whole(x) else ops.Floor(x).y


@composite
def ceil(x: TensorLike) -> Tensor:
    """Return `x` rounded up."""
    x = as_tensor(x)
    return x if _is_whole(x) else ops.Ceil(x).y


@composite
def trunc(x: TensorLike) -> Tensor:
    """Return `x` rounded toward zero."""
    x = as_tensor(x)
    return x if _is_whole(x) else ops.SelectV2(x < 0, ceil(x), floor(x)).output


@composite
def frac(x: TensorLike) -> Tensor:
    """Return `x - trunc(x)`, which has the sign of `x`."""
    x = as_tensor(x)
    return x - ops.StopGradient(trunc(x))


@composite
def round(x: TensorLike, decimals: int = 0) -> Tensor:
    """Return `x` rounded to `decimals` places. A half goes to the even neighbour."""
    x = as_tensor(x)
    if builtins.abs(decimals) > 308:
        raise InvalidArgumentError(f"decimals is {decimals}, but no float can hold that power of ten")
    if _is_whole(x) and decimals >= 0:
        return x
    if decimals < 0:
        return astype(ops.Round(divide(x, 10.0**-decimals)) * 10.0**-decimals, x.dtype)
    return ops.Round(x * 10.0**decimals) / 10.0**decimals if decimals else ops.Round(x).y


def _is_whole(x: Tensor) -> bool:
    return dtypes.is_in(x.dtype, dtypes.INTEGERS | dtypes.BOOL)
