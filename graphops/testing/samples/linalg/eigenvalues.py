"""Samples of the eigenvalue and singular value decompositions."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.linalg.factorizations import ARBITRARY, SIGNS, well_separated
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array


@samples_for(ops.Svd)
def singular_values(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for sample in (
        Sample(input=well_separated(draw, 2, 4, 3)),
        Sample(input=well_separated(draw, 2, 4)),
        Sample(input=well_separated(draw, 4, 3), compute_uv=False, full_matrices=True),
        Sample(input=well_separated(draw, 4, 2), full_matrices=True).without_gradient(ARBITRARY),
        Sample(input=draw.array(3, 4, dtype="complex128")),
    ):
        yield sample.unlike_tensorflow(SIGNS, "u", "v")
    yield Sample(input=draw.array(3)).raises()


@samples_for(ops.SelfAdjointEigV2, ops.Eig)
def eigenvalues(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(matrices: Array, **attrs: bool) -> Sample:
        result = {"Tout": np.result_type(matrices, np.complex64)} if op is ops.Eig else {}
        return Sample(input=matrices, **attrs, **result)

    for real in (sample(well_separated(draw, 2, 4, 4)), sample(well_separated(draw, 3, 3), compute_v=False)):
        yield (
            real.unlike_tensorflow("it sorts only for complex input")
            if op is ops.Eig
            else real.unlike_tensorflow(SIGNS, "v")
        )
    yield sample(draw.array(4, 4, dtype="complex128")).unlike_tensorflow(SIGNS, "v")
    yield sample(draw.array(2, 3)).raises()
