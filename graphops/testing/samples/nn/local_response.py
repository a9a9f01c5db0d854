"""Samples of local response normalisation."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.LRN, ops.LRNGrad)
def local_response(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(*shape: int, dtype: str = "float32", **attrs: float) -> Sample:
        return Sample(**{port.name: draw.array(*shape, dtype=dtype, scale=0.5) for port in op.schema.inputs}, **attrs)

    yield sample(2, 2, draw.size(), 19)
    yield sample(1, 3, 2, draw.size(5, 40), depth_radius=2, bias=2.0, alpha=0.1, beta=0.75)
    yield sample(2, 1, 2, 3, depth_radius=0, beta=1.0)
    yield sample(2, 1, 2, 3, depth_radius=100)
    yield sample(2, 2, 2, 7, dtype="float16", depth_radius=1)
    yield sample(2, 2, 3).raises()
    yield sample(2, 1, 2, 3, depth_radius=-1).raises()
