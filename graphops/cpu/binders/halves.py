"""Running float16 and bfloat16 ops on float32 kernels."""

from collections.abc import Callable

import numpy as np

from ops_registry import Operation, Tensor, ops
from ops_registry.core import Operand, dtypes


def in_single_precision(op: Operation, build: Callable[..., Operation]) -> list[Operand]:
    """Return the outputs of `build(*inputs)`, with casts around it if the op is on half types."""

    def widened(tensor: Tensor) -> Tensor:
        return ops.Cast(tensor, DstT=np.float32).y if dtypes.is_in(tensor.dtype, dtypes.HALVES) else tensor

    results = zip(build(*map(widened, op.input_tensors)), op.output_tensors, strict=True)
    return [
        result if result.dtype == wanted.dtype else ops.Cast(result, DstT=wanted.dtype) for result, wanted in results
    ]
