"""Samples of the ops that update rows. The array for the first port is the variable's value."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.state.row_updates import ReferenceScatter, ResourceScatter


@samples_for(*ResourceScatter.__subclasses__(), *ReferenceScatter.__subclasses__())
def update_rows(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("int32", "float32"):
        variable = {op.schema.inputs[0].name: draw.array(5, 19, dtype=dtype)}
        updates = draw.array(2, 2, 19, dtype=dtype)
        updates[updates == 0] = 1
        yield (sample := Sample(**variable, indices=[[4, 0], [2, 4]], updates=updates))
        if op in (ops.ScatterDiv, ops.ResourceScatterDiv) and dtype == "int32":
            yield sample.with_arguments(updates=0 * updates).raises().unlike_tensorflow("its ScatterDiv crashes")
    yield sample.with_arguments(updates=draw.array())
    yield sample.with_arguments(indices=np.int64(3), updates=draw.array(19))
    for indices in ([5], [-1], [0, 1]):
        yield sample.with_arguments(indices=indices, updates=draw.array(1, 19)).raises()
