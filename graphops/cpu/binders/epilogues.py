"""Products and convolutions that also do the work of the ops after them."""

from contextlib import suppress
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from graphops.binding.views.movement import contiguous
from graphops.cpu.binders.panels import Epilogue, Rows, call_multiply
from graphops.cpu.binders.table import Bind
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from ops_registry import InvalidArgumentError, Operation
from ops_registry.core import Dims, Inputs, Spec, port, shapes
from ops_registry.core.inference import infer_outputs


class Fused(Operation, registered=False):
    """Adds a bias and a residual, if it has them, to the result of its other base class, and applies an activation.

    The bias has an element for each column. The residual has the result's rank, and broadcasts with it.
    """

    bias: Inputs = port("T", count="biases")
    residual: Inputs = port("T", count="residuals")
    _: KW_ONLY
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
        *factors, _, residuals = specs
        dims = self.own_dims(*factors)
        for residual in residuals:
            with suppress(InvalidArgumentError):  # Binding reports it.
                return shapes.broadcast("the residual", dims, residual.dims)
        return dims


def with_epilogue(op: Operation, target: Target, bind: Bind) -> Bind:
    """Return the Bind of an op that may be Fused, given one that takes an Epilogue after the output."""
    if not isinstance(op, Fused):
        return lambda *arguments: bind(*arguments, Epilogue())
    dtype, activation = op.as_tensor().dtype, (op.slope, op.low, op.high)
    multiply = load_kernel(target, "gemm.multiply", T=dtype) if op.residual else None

    def bind_fused(tape: TapeWriter, *arguments: Any) -> None:
        *factors, biases, residuals, out = arguments
        bias, residual = (next(iter(given), None) for given in (biases, residuals))
        if residual is None or (shape := op.own_dims(*factors)) == residual.shape:
            bind(tape, *factors, out, Epilogue(bias, residual, *activation))
            return
        sums = tape.allocate(dtype, Spec(dtype, shape).concrete_shape)
        infer_outputs(op.adder, [sums, residual])
        residual = contiguous(tape, residual.view().broadcast(out.shape))
        if sums.shape == out.shape:
            bind(tape, *factors, out, Epilogue(bias, residual, *activation))
            return
        # The sums must be repeated. Multiplying them by 1 then applies the rest with no other kernel.
        assert multiply is not None
        bind(tape, *factors, sums, Epilogue(bias))
        column = Rows(contiguous(tape, sums.view().broadcast(out.shape)).view(), [0], 1)
        one = tape.constant(np.ones((1, 1, target.panel_width(dtype), 1), dtype))
        result = tape.allocate(dtype, (out.count, 1))
        call_multiply(tape, multiply, column, one, result, 1, Epilogue(None, residual, *activation))
        out.share(result)

    return bind_fused
