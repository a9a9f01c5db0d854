"""Samples of the ops that show tensors. They write nothing that can be seen."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.StringFormat)
def string_format(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    numbers = [draw.array(7, 2, 8, dtype="int32"), draw.array(7), draw.array(2, dtype="float64"), draw.array(0, 2)]
    yield Sample(inputs=numbers, template="%s and %s, é %s%s.")
    rarer = [np.array([1e-7, 0.1, 1e10, 1e5, 1e6, np.nan, -np.inf], np.float32), True, np.float16(0.1), np.uint8(65)]
    yield Sample(inputs=rarer, template="{}{} {} {}", placeholder="{}", summarize=-1)
    yield Sample(inputs=[np.array(["a\"'\\\n\0", "é"], object), "word"], template="%s %s")
    yield Sample(inputs=[np.float32(-np.nan), np.float64(-np.nan)], template="%s %s")
    yield Sample(inputs=[], template="nothing")
    yield Sample(inputs=[1, 2]).raises()


@samples_for(ops.PrintV2)
def print_text(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input="", end="")
    yield Sample(input=["a", "b"]).raises()


@samples_for(ops.Print)
def print_data(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "string"):
        yield Sample(input=draw.array(2, 3, dtype=dtype), data=[draw.array(5), "text"], first_n=0)
