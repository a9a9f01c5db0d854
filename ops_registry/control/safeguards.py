"""Ops that hand a tensor on, and guard against a bad value, a wrong derivative or a later update."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.control.forwarding import Forwarding
from ops_registry.core import (
    Array,
    Gradients,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    shapes,
)

__all__ = ["CheckNumerics", "CheckNumericsV2", "PreventGradient", "Snapshot"]


class CheckNumerics(Operation):
    """Its input, which must hold neither a NaN nor an infinity: the run then fails with `message`."""

    tensor: Input = port(TypeVariable("T", dtypes.FLOATS))
    _: KW_ONLY
    message: str
    output = output("T")

    stateful = True
    runs_in_numpy = "it computes nothing, and may have to format a message"

    def infer(self, tensor: Spec) -> shapes.Shape:
        return tensor.shape

    def reference(self, tensor: Array) -> Array:
        if not np.isfinite(tensor).all():
            raise InvalidArgumentError(f"{self.message}: tensor holds {'NaN' if np.isnan(tensor).any() else 'Inf'}")
        return tensor

    def gradient(self, grad: Tensor) -> Gradients:
        return {"tensor": CheckNumerics(grad, message=f"in the gradient of {self.message}")}


class CheckNumericsV2(CheckNumerics):
    """CheckNumerics, under a later name."""


class PreventGradient(Forwarding):
    """Its input, through which differentiation is an error."""

    _: KW_ONLY
    message: str = ""

    no_gradient = "refusing one is its purpose"


class Snapshot(Forwarding):
    """Its input. Unlike Identity, it reads a reference variable at once."""
