"""The base of the products and convolutions that also add a bias and a residual, and apply an activation."""

from contextlib import suppress
from dataclasses import KW_ONLY
from math import inf
from typing import Any

import numpy as np

from ops_registry import InvalidArgumentError, Operation
from ops_registry.core import Dims, Inputs, Spec, attr, port, shapes
from ops_registry.core.definition.fields import StringsAttr

LINEAR = "Linear"
NO_ACTIVATION = LINEAR, 1.0, -inf, inf


class WithEpilogue(Operation, registered=False):
    """Adds a bias and a residual, if it has them, to the result of its other base class, and applies an activation.

    The bias has an element for each column. The residual has the result's rank, and broadcasts with it.
    The activation is the formula `curve`, a clamp, or a `slope` below zero.
    Before them may come the work of an UnlessFolded, which has `is_folded`, `operands` and `channel_steps`.
    """

    bias: Inputs = port("T", count="biases")
    residual: Inputs = port("T", count="residuals")
    is_folded: Inputs = port(np.bool_, count="guards", static=True)
    operands: Inputs = port("T", count="guards")
    _: KW_ONLY
    channel_steps: StringsAttr = attr()
    curve: str
    slope: float
    low: float
    high: float

    @property
    def adder(self) -> Operation:
        """The node that added the residual, which is to blame if that does not fit."""
        adder: Operation = self.attrs["adder"]
        return adder

    def own_dims(self, *factors: Spec) -> Dims:
        """Return the shape before the residual is added."""
        dims: Dims = super().infer(*factors)
        return dims

    def infer(self, *specs: Any) -> Dims:
        *factors, _, residuals, _, _ = specs
        dims = self.own_dims(*factors)
        for residual in residuals:
            with suppress(InvalidArgumentError):  # Binding reports it.
                return shapes.broadcast("the residual", dims, residual.dims)
        return dims


def activation_of(op: Operation) -> tuple[str, float, float, float]:
    return (op.curve, op.slope, op.low, op.high) if isinstance(op, WithEpilogue) else NO_ACTIVATION


def curve_of(op: Operation) -> str:
    """Return the formula that a node's kernel must be compiled with."""
    return activation_of(op)[0]
