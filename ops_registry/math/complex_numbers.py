"""Construction of complex numbers, and their parts."""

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
    """Complex numbers from their parts, `real + imag * 1j`, with broadcasting (`tf.complex`)."""

    real: Input = port(TypeVariable("T", _PARTS, np.float32))
    imag: Input = port("T")
    _: KW_ONLY
    Tout: DTypeAttr = attr(default=np.complex64, allowed=dtypes.COMPLEX)
    out = output("Tout")

    def reference(self, real: Array, imag: Array) -> Array:
        # Multiplying an infinite part by 1j would make the other one NaN.
        return np.stack(np.broadcast_arrays(real, imag), -1, dtype=np.float64).view(np.complex128)[..., 0]


class Conj(Elementwise):
    """Complex conjugate, elementwise."""

    input: Input = port(_COMPLEX)
    output = output("T")

    reference = staticmethod(np.conj)


class ComplexAbs(Elementwise):
    """Absolute value (magnitude, modulus) of complex numbers, elementwise."""

    x: Input = port(_COMPLEX)
    _: KW_ONLY
    Tout: DTypeAttr = attr(default=np.float32, allowed=_PARTS)
    y = output("Tout")

    reference = staticmethod(np.abs)


class ComplexToReal(Elementwise, registered=False):
    """Base of the ops that give one real number for each complex one."""

    input: Input = port(_COMPLEX)
    _: KW_ONLY
    Tout: DTypeAttr = attr(default=np.float32, allowed=_PARTS)
    output = output("Tout")


class Real(ComplexToReal):
    """Real part of complex numbers, elementwise."""

    reference = staticmethod(np.real)


class Imag(ComplexToReal):
    """Imaginary part of complex numbers, elementwise."""

    reference = staticmethod(np.imag)


class Angle(ComplexToReal):
    """Argument (phase) of complex numbers, in radians within `[-pi, pi]` (`np.angle`)."""

    reference = staticmethod(np.angle)
