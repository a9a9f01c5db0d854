"""Conversions between float32 and the bits of float16, which take one instruction each."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from graphops.cuda.compiler import numba_adapter


def _converter(instruction: str, registers: str, source: str, target: str) -> Callable[[Any], Any]:
    given, wanted = getattr(numba_adapter.types, source), getattr(numba_adapter.types, target)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(context.get_value_type(wanted), [arguments[0].type])
        return builder.asm(kind, f"{instruction} $0, $1;", registers, arguments, side_effect=False)

    def convert(typer: Any, value: Any) -> Any:
        return wanted(given), emit

    converter: Callable[[Any], Any] = numba_adapter.intrinsic(convert)
    return converter


CONVERSIONS: dict[str, Callable[[Any], Any]]
if numba_adapter.IS_SIMULATED:
    CONVERSIONS = {
        "from_float16": lambda bits: np.float32(np.uint16(bits).view(np.float16)),
        "to_float16": lambda value: np.float16(value).view(np.uint16),
    }
else:
    CONVERSIONS = {
        "from_float16": _converter("cvt.f32.f16", "=f,h", "uint16", "float32"),
        "to_float16": _converter("cvt.rn.f16.f32", "=h,f", "float32", "uint16"),
    }
