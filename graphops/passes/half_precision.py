"""Running float16 and bfloat16 ops on float32 kernels."""

from collections.abc import Callable

import numpy as np

from graphops.internal_ops.computation import Replacement
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Operand, dtypes
from ops_registry.core.operation import settings_of


def in_single_precision(op: Operation, build: Callable[..., Operation]) -> list[Operand]:
    """Return the outputs of `build(*inputs)`, with casts around it if the op is on half types."""

    def widened(tensor: Tensor) -> Tensor:
        return ops.Cast(tensor, DstT=np.float32).y if dtypes.is_in(tensor.dtype, dtypes.HALVES) else tensor

    results = zip(build(*map(widened, op.input_tensors)), op.output_tensors, strict=True)
    return [
        result if result.dtype == wanted.dtype else ops.Cast(result, DstT=wanted.dtype) for result, wanted in results
    ]


def widen_halves(op: Operation, target: object) -> Replacement:
    """A lowering: the same op in float32, if it is on half types."""
    if not any(dtypes.is_in(tensor.dtype, dtypes.HALVES) for tensor in op.input_tensors):
        return None
    return in_single_precision(op, lambda *inputs: type(op)(*op.schema.by_input(inputs, op.attrs), **settings_of(op)))
