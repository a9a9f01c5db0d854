"""The formulas and helpers of `graphops.kernels`, traced into device functions that GPU kernels can call."""

from collections.abc import Callable
from functools import cache
from typing import Any

from graphops.cuda.compiler.dialect import device
from graphops.cuda.compiler.tracing import FormulaTrace, Scalar
from graphops.kernels.formulas import find_formula
from graphops.kernels.numerics import half_precision
from graphops.kernels.storage import computed_as, stored_as
from ops_registry import UnimplementedError
from ops_registry.core import dtypes


def decoded(stored: Any, dtype: str) -> Scalar:
    """Return an element that has been read from memory, in the form that formulas compute in."""
    trace = stored.trace
    if dtype == "float16":
        stored = trace.assign(f"from_float16({stored})", "float32")
    elif dtype == "bfloat16":
        stored = trace.call(half_precision.from_bfloat16, trace.converted(stored, "uint32"))
    result: Scalar = trace.converted(stored, computed_as(dtype))
    return result


def encoded(value: Scalar, dtype: str) -> Scalar:
    """Convert a value to `dtype`, in the form that memory holds."""
    trace = value.trace
    value = trace.converted(value, computed_as(dtype))
    if dtype == "float16":
        value = trace.assign(f"to_float16({value})", "uint16")
    elif dtype == "bfloat16":
        value = trace.call(half_precision.to_bfloat16, value)
    return trace.converted(value, stored_as(dtype))


def applied(name: str, operands: list[Scalar], operand_dtypes: list[str], dtype: str) -> Scalar:
    """Return a formula's result as it would be after a trip through memory."""
    trace = operands[0].trace
    result = trace.call(find_formula(name, [*operand_dtypes, dtype]), *operands)
    return decoded(encoded(result, dtype), dtype) if dtype in dtypes.HALVES else trace.converted(result, dtype)


@cache
def function_of(name: str, *operand_dtypes: str, result: str = "") -> Callable[..., Any]:
    """Return a formula as a helper for kernels, from stored elements to one of the first's dtype or of `result`."""
    trace, result = FormulaTrace(), result or operand_dtypes[0]
    parameters = [Scalar(trace, f"x{number}", stored_as(dtype)) for number, dtype in enumerate(operand_dtypes)]
    operands = [
        decoded(trace.assign(x.name, x.dtype.name), dtype) for x, dtype in zip(parameters, operand_dtypes, strict=True)
    ]
    trace.write(f"return {encoded(applied(name, operands, list(operand_dtypes), result), result)}")
    return device(trace.function([parameter.name for parameter in parameters]))


def conversions(dtype: str) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """Return the helpers that convert an element from the form that memory holds to that of arithmetic, and back."""
    return function_of("Cast", dtype, result=computed_as(dtype)), function_of("Cast", computed_as(dtype), result=dtype)


def traced(
    body: Callable[..., tuple[Any, ...]], dtype: str, arity: int, kind: type[FormulaTrace] = FormulaTrace
) -> Callable[..., Any]:
    """Return a device function that does what `body` does with `arity` symbolic scalars of `dtype`."""
    trace, names = kind(), [f"x{number}" for number in range(arity)]
    results = trace.call(body, *(trace.assign(name, dtype) for name in names))
    trace.write(f"return {', '.join(map(str, results))}")
    return device(trace.function(names))


@cache
def has_formula(name: str, operand_dtypes: tuple[str, ...], result: str) -> bool:
    """Return whether a formula can be traced: not on complex numbers, nor if it loops or needs what a GPU lacks."""
    if not {*operand_dtypes, result} <= dtypes.REALS | dtypes.BOOL:
        return False
    try:
        function_of(name, *operand_dtypes, result=result)
    except UnimplementedError:
        return False
    return True
