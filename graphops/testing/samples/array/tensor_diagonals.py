"""Samples of Diag and DiagPart."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Diag)
def onto_diagonal(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(diagonal=draw.array(2, 3))
    yield Sample(diagonal=draw.array(4, dtype="int32"))
    yield Sample(diagonal=1.0).raises()


@samples_for(ops.DiagPart)
def from_diagonal(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=draw.array(2, 3, 2, 3))
    yield Sample(input=draw.array(4, 4, dtype="int32"))
    yield Sample(input=draw.array(2, 3)).raises()
    yield Sample(input=draw.array(2, 2, 2)).raises()
