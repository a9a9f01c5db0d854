"""Making up values for the inputs that a command was not given."""

from collections.abc import Collection, Mapping

import numpy as np

from graphops.models.model import Signature
from graphops.runtime.requests import Fetches
from ops_registry import InvalidArgumentError, Operation, ResourceExhaustedError, Tensor, ops
from ops_registry.core import Array, Spec, dtypes
from ops_registry.core.function import Region

DEFAULT_SIZE = 32


def unfed_inputs(
    signature: Signature, wanted: Mapping[str, Tensor | Operation], fed: Collection[Tensor]
) -> list[Tensor]:
    """Return the placeholders and the signature's inputs that `wanted` needs, but for those with a default."""
    graph = signature.session.graph
    declared = [tensor for tensor in signature.inputs.values() if not isinstance(tensor.op, ops.PlaceholderWithDefault)]
    inputs = dict.fromkeys([*declared, *(op.output for op in graph if isinstance(op, ops.Placeholder))])
    fetches = Fetches(graph, wanted)
    reached = Region.of([*inputs, *fed], fetches.tensors, fetches.targets).operations()
    read = {*fetches.tensors, *(tensor for op in reached for tensor in op.input_tensors)}
    return [tensor for tensor in inputs if tensor in read and tensor not in fed]


def likely_shape(tensor: Tensor, size: int) -> tuple[int, ...]:
    """An unknown first axis is a batch of one, other unknown axes have `size`, and an unknown rank is zero."""
    return tuple((size if axis else 1) if known is None else known for axis, known in enumerate(tensor.shape or ()))


def random_feeds(shapes: Mapping[Tensor, tuple[int, ...]]) -> dict[Tensor, Array]:
    """Return the same values every time. They are small and not negative, which most models accept."""
    rng, feeds = np.random.default_rng(0), {}
    for tensor, shape in shapes.items():
        if not dtypes.is_in(tensor.dtype, dtypes.VALUES):
            raise InvalidArgumentError(f"no value can be made up for {tensor!r}")
        try:
            feeds[tensor] = _random_array(rng, tensor.dtype, shape)
        except (MemoryError, ValueError):
            raise ResourceExhaustedError(f"there is no memory for an input of {Spec(tensor.dtype, shape)}") from None
    return feeds


def _random_array(rng: np.random.Generator, dtype: dtypes.DType, shape: tuple[int, ...]) -> Array:
    if dtypes.is_in(dtype, dtypes.INEXACT):
        return np.asarray(rng.random(shape)).astype(dtype)
    if dtype == dtypes.string:  # Digits are both words and numbers.
        return np.asarray(rng.integers(10, size=shape)).astype(bytes).astype(dtype)
    if not shape:  # A scalar flag is mostly `is_training`, and a scalar integer a size.
        return np.asarray(dtype != np.bool_).astype(dtype)
    return rng.integers(2, size=shape).astype(dtype)
