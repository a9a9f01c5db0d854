"""Samples of the special functions of one argument."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array
from ops_registry.math.special import UnarySpecial

_WIDE = np.geomspace(1e-8, 600, 150)  # which passes through every method's range
_DOMAINS: dict[type[Operation], Array] = {
    **dict.fromkeys(UnarySpecial.__subclasses__(), np.append(_WIDE, -_WIDE)),
    ops.Lgamma: np.append(_WIDE, -_WIDE[:-1]),
    ops.Erfinv: np.linspace(-1, 1, 101),
    ops.Ndtri: np.append(np.geomspace(1e-300, 0.5, 50), np.linspace(0.5, 1, 50)),
}
_SIGNED = (ops.Lgamma, ops.Digamma, ops.Dawsn, ops.BesselI0e, ops.BesselI1e, ops.BesselI1, ops.BesselJ1)


@samples_for(*_DOMAINS)
def of_one(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        yield Sample(x=draw.within(0.1, 0.9, 3, 7, dtype=dtype))
    yield Sample(x=draw.within(0.1, 0.9, dtype="float16"))
    yield Sample(x=_DOMAINS[op]).without_gradient("its smallest elements are closer to a pole than one step")
    yield Sample(x=np.array([-5.5, -2, -1, 0, 1, 2, 5.5, 30, np.nan]))
    yield Sample(x=np.array([-5.3, -1.4, 0.3, 1, 7]) if op in _SIGNED else np.array([0.3, 0.99]))
    yield Sample(x=draw.array(3, dtype="int32")).raises()
