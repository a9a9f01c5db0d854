"""Taking complex numbers apart, and putting them together."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    DTypeAttr,
    Input,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
)
from ops_registry.math.elementwise import Elementwise

__all__ = ["Angle", "Complex", "ComplexAbs", "Conj", "Imag", "Real"]


_COMPLEX = TypeVariable("T", dtypes.COMPLEX, np.complex64)
_PARTS = dtypes.FLOATS - dtypes.HALVES


class Complex(Elementwise):
    """`real + imag * 1j`."""

    real: Input = port(TypeVariable("T", _PARTS, np.float32))
    imag: Input = port("T")
    _: KW_ONLY
    Tout: DTypeAttr = attr(default=np.complex64, allowed=dtypes.COMPLEX)
    out = output("Tout")

    def reference(self, real: Array, imag: Array) -> Array:
        # Multiplying an infinite part by 1j would make the other one NaN.
        return np.stack(np.broadcast_arrays(real, imag), -1, dtype=np.float64).view(np.complex128)[..., 0]


class Conj(Elementwise):
    """The complex conjugate."""

    input: Input = port(_COMPLEX)
    output = output("T")

    reference = staticmethod(np.conj)


class ComplexAbs(Elementwise):
    """The magnitude of a complex number."""

    x: Input = port(_COMPLEX)
    _: KW_ONLY
    Tout: DTypeAttr = attr(default=np.float32, allowed=_PARTS)
    y = output("Tout")

    reference = staticmethod(np.abs)


class ComplexToReal(Elementwise, registered=False):
    """A real number that locates a complex one."""

    input: Input = port(_COMPLEX)
    _: KW_ONLY
    Tout: DTypeAttr = attr(default=np.float32, allowed=_PARTS)
    output = output("Tout")


class Real(ComplexToReal):
    """The real part."""

    reference = staticmethod(np.real)


class Imag(ComplexToReal):
    """The imaginary part."""

    reference = staticmethod(np.imag)


class Angle(ComplexToReal):
    """The argument, in `[-pi, pi]`."""

    reference = staticmethod(np.angle)
