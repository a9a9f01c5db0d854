"""Conversion between dtypes."""

from dataclasses import KW_ONLY

from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Gradients,
    Input,
    Spec,
    Tensor,
    TypeVariable,
    UnimplementedError,
    attr,
    dtypes,
    output,
    port,
)
from ops_registry.elementwise import Elementwise

__all__ = ["Cast"]

_CASTABLE = dtypes.NUMBERS | dtypes.BOOL


class Cast(Elementwise):
    """`x` as `DstT`: floats round toward zero, integers wrap, and an imaginary part is dropped.

    A float that the integer type cannot hold gives an unspecified value, as in TensorFlow.
    """

    x: Input = port(TypeVariable("SrcT", _CASTABLE))
    _: KW_ONLY
    DstT: DTypeAttr = attr(allowed=_CASTABLE)
    Truncate: bool = False
    y = output("DstT")

    def infer(self, *inputs: Spec) -> Dims:
        (x,) = inputs
        between_floats = dtypes.is_in(x.dtype, dtypes.INEXACT) and dtypes.is_in(self.DstT, dtypes.INEXACT)
        if self.Truncate and between_floats and x.dtype != self.DstT:
            raise UnimplementedError("Truncate=True between floating-point types is not supported")
        return x.dims

    def reference(self, x: Array) -> Array:
        return (x if self.DstT.kind == "c" else x.real).astype(self.DstT)

    def expand(self) -> Tensor | None:
        return self.x if self.x.dtype == self.DstT else None

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": Cast(grad, DstT=self.x.dtype)}
