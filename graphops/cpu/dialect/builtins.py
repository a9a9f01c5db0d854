"""Python's builtins that Numba would compile as functions of their own, as a few instructions each."""

from functools import reduce
from typing import Any

from numba import types

from graphops.cpu.compiler.numba_adapter.functions import Primitive
from graphops.cpu.compiler.numba_adapter.instructions import unpack_tuple


def _extreme(symbol: str) -> Primitive:
    """As in Python, the first value wins a tie, and a comparison with NaN."""

    def extreme(typer: Any, *values: Any) -> Any:
        common = typer.unify_types(*map(types.unliteral, values))
        if len(values) < 2 or not isinstance(common, types.Integer | types.Float):
            return None

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if isinstance(common, types.Float):
                compare = builder.fcmp_ordered
            else:
                compare = builder.icmp_signed if common.signed else builder.icmp_unsigned
            candidates = unpack_tuple(builder, arguments[0])
            return reduce(lambda best, other: builder.select(compare(symbol, other, best), other, best), candidates)

        return common(types.StarArgTuple([common] * len(values))), emit

    return Primitive(extreme)


def _conversion(kept: type, otherwise: Any) -> Primitive:
    def conversion(typer: Any, x: Any) -> Any:
        result = types.unliteral(x) if isinstance(x, kept) else otherwise
        if not isinstance(x, types.Integer | types.Float | types.Boolean):
            return None
        return result(result), lambda context, builder, _, arguments: arguments[0]

    return Primitive(conversion)


BUILTINS: dict[object, Primitive] = {
    min: _extreme("<"),
    max: _extreme(">"),
    int: _conversion(types.Integer, types.int64),
    float: _conversion(types.Float, types.float64),
}
