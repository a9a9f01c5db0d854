"""Identity ops that guard against a NaN, an unwanted gradient or a later update of a variable."""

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
    """Check for NaN and infinity: an identity that fails the run with `message` if `tensor` holds either.

    This is `tf.debugging.check_numerics`. The gradient is checked in the same way.
    """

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
    """Check for NaN and infinity: the newer name of `CheckNumerics`."""


class PreventGradient(Forwarding):
    """Identity that makes it an error to differentiate through it. `StopGradient` gives no gradient instead."""

    _: KW_ONLY
    message: str = ""

    no_gradient = "refusing one is its purpose"


class Snapshot(Forwarding):
    """Snapshot of a tensor: an identity that, unlike `Identity`, reads a reference variable at once."""
