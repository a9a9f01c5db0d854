"""The device-independent part of binding reductions and scans."""

import numpy as np

from graphops.steps.buffers import Buffer
from ops_registry.core.dtypes import DType

FORMULAS: dict[np.ufunc, str] = {
    np.add: "AddV2",
    np.multiply: "Mul",
    np.maximum: "Maximum",
    np.minimum: "Minimum",
    np.logaddexp: "LogAddExp",
    np.logical_or: "Maximum",
    np.logical_and: "Minimum",
}
"""The formula that combines two terms, for the ufunc of each reduction."""


def as_number(dtype: DType) -> DType:
    """Return the dtype in which a kernel compares elements: bools are the bytes 0 and 1."""
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype


def reduced_axes(rank: int, axis: Buffer) -> set[int]:
    """Return the axes that a reduction's `axis` input names, which may repeat or be negative."""
    return {position % rank for position in axis.integers}
