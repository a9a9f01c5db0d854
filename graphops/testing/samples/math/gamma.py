"""Samples of the gamma function's kin that take several arguments."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_STEEP = "it spans scales at which one step is too coarse or too fine"
_QS = np.array([-20.3, -2, -1.5, -0.1, 0.01, 0.5, 1, 7.5, 300, 1e7, np.inf])


@samples_for(ops.Igamma, ops.Igammac, ops.IgammaGradA)
def incomplete_gamma(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        yield Sample(a=draw.within(0.5, 5, 4, 1, dtype=dtype), x=draw.within(0.2, 8, 6, dtype=dtype))
    a = np.array([0.01, 0.5, 1, 2, 3, 30, 900])[:, None]
    yield Sample(a=a, x=a * np.array([1e-6, 0.5, 0.95, 1, 1.05, 2, 50])).without_gradient(_STEEP)
    yield Sample(a=np.array([-1, 0, 1, np.nan])[:, None], x=np.array([-1, 0, 1, np.inf, np.nan]))
    yield Sample(a=draw.array(2), x=draw.array(3)).raises()


@samples_for(ops.Polygamma)
def polygamma(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        yield Sample(a=np.arange(4, dtype=dtype)[:, None], x=draw.within(0.5, 8, 6, dtype=dtype))
    yield Sample(a=np.array([-1, 0, 1, 1.5, 2, 9])[:, None], x=_QS)


@samples_for(ops.Zeta)
def zeta(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        yield Sample(x=draw.within(1.3, 5, 4, 1, dtype=dtype), q=draw.within(0.5, 8, 6, dtype=dtype))
    yield Sample(x=np.array([0, 1, 1.01, 2, 2.5, 3, 12, np.nan])[:, None], q=_QS)


@samples_for(ops.Betainc)
def incomplete_beta(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        a, b = draw.within(0.5, 5, 2, 3, 4, dtype=dtype)
        yield Sample(a=a, b=b, x=draw.within(0.05, 0.95, 3, 4, dtype=dtype))
    yield Sample(a=2.0, b=draw.within(0.5, 5, 3), x=0.4)
    sizes = [0.01, 0.5, 1, 7, 400]
    a, b, x = np.meshgrid(sizes, sizes, [0, 1e-6, 0.02, 0.49, 0.5, 0.98, 1])
    yield Sample(a=a, b=b, x=x).without_gradient(_STEEP)
    a, b, x = np.meshgrid([-1, 0, 1], [-1, 0, 2], [-1, 0.5, 2])
    yield Sample(a=a, b=b, x=x)
    yield Sample(a=draw.array(2), b=draw.array(1), x=0.5).raises()
