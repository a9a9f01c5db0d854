"""Samples of greyscale dilation."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Graph, Operation, ops


@samples_for(ops.Dilation2D, ops.Dilation2DBackpropInput, ops.Dilation2DBackpropFilter)
def dilation(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(shape: tuple[int, ...], dtype: str, **attrs: Any) -> Sample:
        arguments: dict[str, Any] = {
            "input": draw.array(*shape, dtype=dtype),
            "filter": draw.array(2, 3, shape[3], dtype=dtype),
        } | attrs
        if op is not ops.Dilation2D:
            with Graph():
                dilated: Any = ops.Dilation2D(**arguments).output.shape
            arguments["out_backprop"] = draw.array(*dilated, dtype=dtype)
        return Sample(**arguments)

    yield (padded := sample((2, 5, 6, 3), "float32", strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding="SAME"))
    yield sample((1, 5, 6, 2), "int32", strides=[1, 1, 2, 1], rates=[1, 2, 1, 1], padding="VALID")
    astride = sample((1, 1, 3, 2), "float32", strides=[1] * 4, rates=[1, 2, 1, 1], padding="SAME")
    yield astride if op is ops.Dilation2D else astride.unlike_tensorflow("a window of padding gets a gradient there")
    yield padded.with_arguments(filter=np.ones((2, 3, 4), np.float32)).raises()
    yield padded.with_arguments(rates=[1, 1]).raises()
