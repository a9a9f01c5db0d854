"""Rounding to whole numbers, and stepping to the next float."""

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Gradients,
    Input,
    Operand,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
)
from ops_registry.math.elementwise import Broadcasting, Unary

__all__ = ["Ceil", "Floor", "NextAfter", "Rint", "Round"]


class Rounding(Unary, registered=False):
    """Base of the rounding ops. They are step functions, so their gradient is zero."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": ops.ZerosLike(self.x)}


class Floor(Rounding):
    """Floor: the largest integer that is not above `x`, elementwise and in the dtype of `x`."""

    reference = staticmethod(np.floor)


class Ceil(Rounding):
    """Ceiling: the smallest integer that is not below `x`, elementwise and in the dtype of `x`."""

    reference = staticmethod(np.ceil)


class Rint(Rounding):
    """Rounding of floats to the nearest integer, with halves going to the even one (`np.rint`)."""

    reference = staticmethod(np.rint)


class Round(Rounding):
    """Rounding to the nearest integer, with halves going to the even one (`tf.round`). Integers pass unchanged."""

    x: Input = port(TypeVariable("T", dtypes.SIGNED | dtypes.FLOATS))

    def reference(self, x: Array) -> Array:
        return np.round(precise(x))

    def expand(self) -> Operand:
        return Rint(self.x) if dtypes.is_in(self.x.dtype, dtypes.FLOATS) else self.x


class NextAfter(Broadcasting):
    """Next representable float after `x1` in the direction of `x2`, with broadcasting (`np.nextafter`)."""

    x1: Input = port(TypeVariable("T", dtypes.FLOATS - dtypes.HALVES, np.float32))
    x2: Input = port("T")
    output = output("T")

    runs_in_numpy = "it mostly nudges a constant bound, and kernels would flush its denormal results"

    reference = staticmethod(np.nextafter)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x1=grad)
