"""Samples of the ops that guard a tensor."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import sample
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.CheckNumerics, ops.CheckNumericsV2)
def check_numerics(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64", "bfloat16"):
        yield Sample(tensor=draw.array(draw.size(), 3, dtype=dtype), message="logits")
    for bad in (np.nan, np.inf, -np.inf):
        yield Sample(tensor=[1.0, bad], message="logits").raises()


@samples_for(ops.PreventGradient, ops.Snapshot, ops.GuaranteeConst, ops.Copy, ops.CopyHost, ops.DeepCopy)
def forward(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "int64"):
        yield sample(op, draw.array(draw.size(), 3, dtype=dtype))
