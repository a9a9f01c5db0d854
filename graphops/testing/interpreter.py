"""Running a graph node by node on the NumPy references: slow, but with no kernel or rewrite in it."""

from collections.abc import Mapping, Sequence

import numpy as np

from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array, dtypes, precise
from ops_registry.core.arrays import as_array
from ops_registry.core.function import Region
from ops_registry.core.inference import evaluate_region
from ops_registry.core.traversal import sources_first


def run_reference(fetches: Sequence[Tensor], feeds: Mapping[Tensor, object]) -> list[Array]:
    """Return the values of `fetches` as the ops' references compute them. Variables must be fed."""
    arrays = [as_array(value, tensor.dtype) for tensor, value in feeds.items()]
    return evaluate_region(Region.of(feeds, fetches), arrays)


def run_in_double_precision(
    order: Sequence[Operation], fetches: Sequence[Tensor], feeds: Mapping[Tensor, Array]
) -> list[Array]:
    """Run the nodes that `needed_for` gave as if all their floats were float64."""
    values = {tensor: precise(array) for tensor, array in feeds.items()}
    for op in order:
        inputs = [values[tensor] for tensor in op.input_tensors]
        results: Sequence[Array]
        if isinstance(op, ops.Cast) and all(dtypes.is_in(t.dtype, dtypes.FLOATS) for t in (op.x, op.y)):
            results = inputs
        else:
            with np.errstate(all="ignore"):
                results = op.schema.each_result(op.reference(*op.schema.by_input(inputs, op.attrs)))
        for tensor, result in zip(op.output_tensors, results, strict=True):
            floats = dtypes.is_in(tensor.dtype, dtypes.FLOATS)
            values.setdefault(tensor, np.asarray(result, np.float64 if floats else tensor.dtype))
    return [values[tensor] for tensor in fetches]


def needed_for(fetches: Sequence[Tensor], given: Mapping[Tensor, object]) -> list[Operation]:
    """Return the nodes between `given` and `fetches`, each after its inputs."""

    def producers(tensors: Sequence[Tensor]) -> list[Operation]:
        return [tensor.op for tensor in tensors if tensor not in given]

    return sources_first(producers(fetches), lambda op: producers(op.input_tensors))
