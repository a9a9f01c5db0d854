"""The ops on a few integers that a size program can compute, and their evaluation on traced sizes."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ops_registry import Operation, ops
from ops_registry.core import Array, Spec
from ops_registry.core.inference import evaluate
from ops_registry.core.limits.memory import check_fits_in_memory
from ops_registry.core.sizes import equal, less, maximum, minimum, select
from ops_registry.core.spec import MAX_TRACKED_SIZE

_ELEMENTWISE: dict[type[Operation], Callable[..., Any]] = {
    ops.Abs: lambda x: maximum(x, -x),
    ops.Add: operator.add,
    ops.AddV2: operator.add,
    ops.Cast: lambda x: x,
    ops.Equal: equal,
    ops.FloorDiv: operator.floordiv,
    ops.FloorMod: operator.mod,
    ops.Greater: lambda x, y: less(y, x),
    ops.GreaterEqual: lambda x, y: 1 - less(x, y),
    ops.Less: less,
    ops.LessEqual: lambda x, y: 1 - less(y, x),
    ops.LogicalAnd: minimum,
    ops.LogicalNot: lambda x: 1 - x,
    ops.LogicalOr: maximum,
    ops.Maximum: maximum,
    ops.Minimum: minimum,
    ops.Mul: operator.mul,
    ops.Neg: operator.neg,
    ops.NotEqual: lambda x, y: 1 - equal(x, y),
    ops.SelectV2: select,
    ops.Square: lambda x: x * x,
    ops.Sub: operator.sub,
}
_REDUCTIONS: dict[type[Operation], Callable[[Any, Any], Any]] = {
    ops.All: minimum,
    ops.Any: maximum,
    ops.Max: maximum,
    ops.Min: minimum,
    ops.Prod: operator.mul,
    ops.Sum: operator.add,
}
_SPREADING = (ops.BroadcastTo, ops.Fill, ops.GatherV2, ops.PadV2, ops.Tile)
"""Their references only move the elements of some inputs, and the others are pinned."""
_PINNING = (ops.Range, ops.InvertPermutation, ops.ListDiff)
"""They give axes, which do not change between calls."""


def is_bookkeeping(spec: Spec) -> bool:
    """Return whether a tensor is a few integers or bools, such as sizes, a counter or a condition."""
    return spec.dtype.kind in "bi" and spec.size is not None and spec.size <= MAX_TRACKED_SIZE


def is_size_arithmetic(op: Operation) -> bool:
    """Return whether a node needs no kernel if its inputs are traced sizes."""
    is_known = op.moves_elements or type(op) in (*_ELEMENTWISE, *_REDUCTIONS, *_SPREADING, *_PINNING)
    return is_known and op.built_in and all(t.dtype.kind in "bi" for t in (*op.input_tensors, *op.output_tensors))


def is_foldable(op: Operation) -> bool:
    """Return whether a size program can compute a node for any values of its inputs, without pinning one."""
    only_moves = op.moves_elements and all(port.name != "indices" for port in op.schema.inputs)
    return is_size_arithmetic(op) and (only_moves or type(op) in (*_ELEMENTWISE, *_REDUCTIONS))


def traced_sizes(op: Operation, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> list[Array] | None:
    """Return the values of some size arithmetic as object arrays, unless an input has none or the node would fail."""
    if any(spec.value is None for spec in inputs) or not all(map(is_bookkeeping, (*inputs, *outputs))):
        return None
    try:
        results = [np.asarray(result, object) for result in _traced(op, inputs, outputs)]
    except (ZeroDivisionError, ValueError):
        return None
    return results if results and all(map(_fits, results, outputs)) else None


def compute_sizes(op: Operation, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> list[Array]:
    """Return the values of a node whose inputs have values, given the `outputs` of its shape rule.

    They are object arrays if they hold traced sizes. What cannot be traced, such as an overflow, pins the inputs.
    """
    if all(spec.value is not None for spec in outputs):
        return [spec.partial_value for spec in outputs]
    is_traced = any(spec.partial_value.dtype != spec.dtype for spec in inputs)
    if is_traced and is_size_arithmetic(op) and (results := traced_sizes(op, inputs, outputs)):
        return results
    arrays = [spec.array for spec in inputs]
    for spec in outputs:  # A few sizes may ask for many, as those of a Range do.
        check_fits_in_memory(spec, op.origin)
    return evaluate(op, arrays)


def _traced(op: Operation, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> Sequence[Any]:
    values = [_as_objects(spec) for spec in inputs]
    if type(op) is ops.Cast and op.y.dtype.kind == "b":
        return [np.frompyfunc(lambda x: 1 - equal(x, 0), 1, 1)(*values)]
    if function := _ELEMENTWISE.get(type(op)):
        return [np.frompyfunc(function, len(values), 1)(*values)]
    if (function := _REDUCTIONS.get(type(op))) and values[0].size:
        axes = tuple({int(axis) % values[0].ndim for axis in inputs[1].integers})
        terms = np.moveaxis(values[0], axes, range(len(axes))).reshape(-1, outputs[0].size or 1)
        return [reduce(np.frompyfunc(function, 2, 1), terms).reshape(outputs[0].concrete_shape)]
    if op.moves_elements or type(op) in _SPREADING:
        ports = zip(op.schema.each_input(op.attrs), inputs, values, strict=True)
        given = [spec.array if port.static or port.name == "indices" else value for port, spec, value in ports]
        return op.schema.each_result(op.reference(*op.schema.by_input(given, op.attrs)))
    return []


def _as_objects(spec: Spec) -> Array:
    value = spec.partial_value
    return value if value.dtype == object else value.astype(np.int64).astype(object)


def _fits(value: Array, spec: Spec) -> bool:
    """Return whether no element overflows a dtype, which guards the traced ones."""
    limits = np.iinfo(spec.dtype if spec.dtype.kind == "i" else np.int64)
    return value.shape == spec.shape and all(limits.min <= element <= limits.max for element in value.flat)
