"""Python's operators on vectors. A scalar operand takes the vector's element type, so `v * 0.5` stays float32."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from graphops.cpu.dialect.types import VectorType, as_vector, call

_SCALARS = (types.Number, types.Boolean)

# The IR builder's method for floats, for signed integers, and for unsigned ones and bools
_ARITHMETIC = {
    ("add", "iadd"): ("fadd", "add", "add"),
    ("sub", "isub"): ("fsub", "sub", "sub"),
    ("mul", "imul"): ("fmul", "mul", "mul"),
    ("truediv", "itruediv"): ("fdiv", "", ""),
    ("and_", "iand"): ("", "and_", "and_"),
    ("or_", "ior"): ("", "or_", "or_"),
    ("xor", "ixor"): ("", "xor", "xor"),
    ("lshift", "ilshift"): ("", "shl", "shl"),
    ("rshift", "irshift"): ("", "ashr", "lshr"),
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def common_vector(*operands: Any) -> VectorType | None:
    """Return the one vector type among `operands`, if the rest are scalars."""
    vectors = {operand for operand in operands if not isinstance(operand, _SCALARS)}
    vector = vectors.pop() if len(vectors) == 1 else None
    return vector if isinstance(vector, VectorType) else None


def _binary(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def result(x: Any, y: Any) -> VectorType | None:
        vector = common_vector(x, y)
        return vector.of(types.boolean) if vector and compares else vector

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = common_vector(*signature.args)
        assert vector is not None
        x, y = (as_vector(context, builder, *pair, vector) for pair in zip(arguments, signature.args, strict=True))
        return emit(builder, vector.kind, x, y)

    type_callable(function)(lambda context: result)
    lower_builtin(function, VectorType, VectorType)(lower)
    for scalar in _SCALARS:
        lower_builtin(function, VectorType, scalar)(lower)
        lower_builtin(function, scalar, VectorType)(lower)


def _unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda x: x if isinstance(x, VectorType) else None)
    lower_builtin(function, VectorType)(lambda context, builder, signature, xs: emit(builder, signature.args[0], xs[0]))


def _arithmetic(methods: tuple[str, str, str]) -> Callable[..., Any]:
    return lambda builder, kind, x, y: getattr(builder, methods[{"f": 0, "i": 1}.get(kind, 2)])(x, y)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: str, x: Any, y: Any) -> Any:
        if kind == "f":  # NaN is unequal to everything, and fails every other comparison.
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, x, y)
        return (builder.icmp_signed if kind == "i" else builder.icmp_unsigned)(symbol, x, y)

    return emit


def _negate(builder: Any, vector: VectorType, x: Any) -> Any:
    return builder.fneg(x) if vector.kind == "f" else builder.sub(ir.Constant(x.type, None), x)


def _absolute(builder: Any, vector: VectorType, x: Any) -> Any:
    if vector.kind == "f":
        return call(builder, f"llvm.fabs.{vector.suffix}", x.type, x)
    return call(builder, f"llvm.abs.{vector.suffix}", x.type, x, ir.IntType(1)(0)) if vector.kind == "i" else x


for _names, _methods in _ARITHMETIC.items():
    for _name in _names:
        _binary(getattr(operator, _name), _arithmetic(_methods))
for _name, _symbol in _COMPARISONS.items():
    _binary(getattr(operator, _name), _comparison(_symbol), compares=True)
_unary(operator.neg, _negate)
_unary(operator.invert, lambda builder, vector, x: builder.not_(x))
_unary(abs, _absolute)
