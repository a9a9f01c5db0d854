"""Softmax, and the losses built on it."""

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
)

__all__ = ["Softmax"]


class Softmax(Operation):
    """`exp(logits)`, scaled to sum to one along the last axis."""

    logits: Input = port(TypeVariable("T", dtypes.FLOATS))
    softmax = output("T")

    def infer(self, logits: Spec) -> Dims:
        if logits.rank == 0:
            raise InvalidArgumentError("logits must have at least one axis")
        return logits.dims

    def reference(self, logits: Array) -> Array:
        logits = precise(logits)
        weights: Array = np.exp(logits - logits.max(-1, keepdims=True, initial=-np.inf))
        return np.asarray(weights / weights.sum(-1, keepdims=True))
