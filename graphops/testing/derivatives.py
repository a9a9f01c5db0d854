"""Gradient checking: comparing `graphops.gradients` with finite differences in float64."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphops.autodiff import gradients
from graphops.passes.pruning.prune import prune
from graphops.runtime.requests import resolve_feeds
from graphops.runtime.session import Session
from graphops.testing.comparison import CheckError, element
from graphops.testing.interpreter import checked_tensors, needed_for, run_in_double_precision
from ops_registry import InvalidArgumentError, Tensor, constant
from ops_registry.core import Array, Operand, dtypes, precise

_STEP = 1e-5
_ELEMENTS = 24  # of each input, at most
_TOLERANCES = {"float64": 2e-6, "float32": 1e-3, "float16": 5e-2, "bfloat16": 2e-1}


def check_gradients(
    ys: Operand | Sequence[Operand],
    xs: Operand | Sequence[Operand],
    feeds: Mapping[Any, object] | None = None,
    *,
    session: Session | None = None,
    seed: int = 0,
) -> int:
    """Raise CheckError unless the gradients of `ys` with respect to `xs` are right at these feeds.

    The differences are taken on the ops' NumPy references, in float64 whatever the graph's dtypes.
    Variables have their values in `session`, and random ops are drawn once. The graph is not
    changed. Returns the number of elements compared; those at a kink or a jump are passed over, and
    so are tensors that are not real floats.
    """
    outputs, inputs = _floats_among("ys", ys), _floats_among("xs", xs)
    session, feeds = session or Session(outputs[0].graph), feeds or {}
    given = dict(zip(resolve_feeds(session.graph, feeds), feeds.values(), strict=True))
    # One at a time, since cutting the graph at an input hides the paths that lead through it from the others.
    compared = sum(_check_input(outputs, x, given, session, seed) for x in inputs)
    if not compared:
        raise CheckError("no gradient could be compared: the inputs are empty, or ys is nowhere smooth in them")
    return compared


def _floats_among(what: str, operands: Operand | Sequence[Operand]) -> list[Tensor]:
    tensors = dict.fromkeys(checked_tensors(what, operands))
    if not (floats := [tensor for tensor in tensors if dtypes.is_in(tensor.dtype, dtypes.FLOATS)]):
        raise InvalidArgumentError(f"{what} must hold a real floating-point tensor, but is {operands!r}")
    return floats


def _check_input(ys: Sequence[Tensor], x: Tensor, given: Mapping[Tensor, object], session: Session, seed: int) -> int:
    cut = dict.fromkeys([x, *given])
    for op in needed_for(ys, cut):
        if op.stateful:
            cut |= dict.fromkeys(tensor for tensor in op.output_tensors if tensor.dtype != dtypes.resource)
    copy = prune(list(cut), ys, ())
    values = dict(zip(copy.inputs, session.run(list(cut), given), strict=True))
    return compare_gradients(copy.outputs, {copy.inputs[0]: x.name}, values, Session(copy.graph, session.device), seed)


def compare_gradients(
    ys: Sequence[Tensor], xs: Mapping[Tensor, str], feeds: Mapping[Tensor, Array], session: Session, seed: int
) -> int:
    """Do the work of `check_gradients`, in a session whose graph may grow. `xs` gives a label for each input."""
    rng, graph, order = np.random.default_rng(seed), ys[0].graph, needed_for(ys, feeds)
    at_feeds = run_in_double_precision(order, ys, feeds)
    weights = [rng.uniform(0.5, 1.5, y.shape) * rng.choice([-1, 1], y.shape) for y in at_feeds]
    with graph:
        seeds = [constant(weight, y.dtype) for weight, y in zip(weights, ys, strict=True)]
        grads = gradients(list(ys), list(xs), seeds)
    results = session.run({x: grad for x, grad in zip(xs, grads, strict=True) if grad is not None}, feeds)
    names = {dtypes.name_of(tensor.dtype) for op in order for tensor in (*op.input_tensors, *op.output_tensors)}
    tolerance = max(_TOLERANCES.get(name, _TOLERANCES["float64"]) for name in [*names, "float64"])

    def slope(x: Tensor, index: tuple[np.intp, ...], step: float) -> float:
        moved = precise(feeds[x])
        moved[index] += step
        after = run_in_double_precision(order, ys, {**feeds, x: moved})
        with np.errstate(all="ignore"):
            return float(sum(np.sum((a - b) * w) for a, b, w in zip(after, at_feeds, weights, strict=True)) / step)

    compared = 0
    for x, label in xs.items():
        actual = precise(results[x]) if x in results else np.zeros(feeds[x].shape)
        if actual.shape != feeds[x].shape:
            raise CheckError(f"the gradient of {label} has shape {actual.shape}, not {feeds[x].shape}")
        expected = {}
        for position in rng.permutation(actual.size)[:_ELEMENTS]:
            index = np.unravel_index(position, actual.shape)
            left, right = slope(x, index, -_STEP), slope(x, index, _STEP)
            if abs(left - right) < 1e-3 * (1 + min(abs(left), abs(right))):  # Otherwise it is a kink, or not finite.
                expected[index] = (left + right) / 2
        errors = {
            index: np.nan_to_num(abs(actual[index] - value) / (1 + abs(value)), nan=np.inf)
            for index, value in expected.items()
        }
        if errors and errors[worst := max(errors, key=errors.__getitem__)] > tolerance:
            ours = actual[worst] if x in results else None
            raise CheckError(
                f"the gradient of {element(label, worst)} is {ours}, but finite differences give {expected[worst]}"
            )
        compared += len(expected)
    return compared
