"""Large products on cuBLAS, if it is installed."""

from collections.abc import Callable
from ctypes import CDLL, byref, c_char_p, c_int, c_longlong, c_size_t, c_void_p
from typing import NamedTuple

import numpy as np

from graphops.cuda.driver.memory import MemoryPool
from graphops.kernels.storage import computed_as
from graphops.steps.memory import address_of
from ops_registry import FailedPreconditionError, ResourceExhaustedError
from ops_registry.core import dtypes
from ops_registry.core.dtypes import DType

_WORKSPACE_BYTES = 32 << 20  # With its own, cuBLAS would allocate inside a graph.
_LIMIT = 2**31

# From cublas_api.h and library_types.h.
_AS_IT_IS, _TRANSPOSED = 0, 1
_DATA_TYPES = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 14}
_COMPUTE_TYPES = {"float32": 68, "float64": 70, "tf32": 77}
_FULL_PRECISION_SUMS = 16  # The default math mode, but that partial sums of half types stay in float32.
_ANY_ALGORITHM = -1
_ALLOCATION_FAILED = 3
_OPERAND = c_void_p, c_int, c_int, c_longlong  # its address, data type, pitch and stride
_PARAMETERS = {
    "Create_v2": [c_void_p],
    "SetMathMode": [c_void_p, c_int],
    "SetStream_v2": [c_void_p, c_void_p],
    "SetWorkspace_v2": [c_void_p, c_void_p, c_size_t],
    "GemmStridedBatchedEx": [c_void_p, *[c_int] * 5, c_void_p, *_OPERAND, *_OPERAND, c_void_p, *_OPERAND, *[c_int] * 3],
}


class Matrices(NamedTuple):
    """The strides of a stack of matrices."""

    matrix: int
    row: int
    column: int

    def spelled(self, rows: int, columns: int) -> tuple[int, int, int] | None:
        """Return how cuBLAS, which counts by columns, reads their transposes: an operation, a pitch and a stride."""
        for operation, pitch, step, lines, length in (
            (_AS_IT_IS, self.row, self.column, rows, columns),
            (_TRANSPOSED, self.column, self.row, columns, rows),
        ):
            if (step == 1 or length == 1) and (length <= pitch < _LIMIT or lines == 1) and self.matrix >= 0:
                return operation, length if lines == 1 else pitch, self.matrix
        return None


class Blas:
    """A cuBLAS handle. Make it, and launch its products, while the driver is `in_use`."""

    def __init__(self, library: CDLL, pool: MemoryPool, stream: Callable[[], int], capability: tuple[int, int]) -> None:
        self._library, self._stream, self._handle = library, stream, c_void_p()
        self._has_bfloat16 = capability >= (8, 0)
        for name, parameters in _PARAMETERS.items():
            getattr(library, f"cublas{name}").argtypes = parameters
        library.cublasGetStatusName.restype = c_char_p
        self._call("Create_v2", byref(self._handle))
        self._call("SetMathMode", self._handle, _FULL_PRECISION_SUMS)
        self._workspace = pool.take(_WORKSPACE_BYTES)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"cublas{name}")(*arguments):
            kind = ResourceExhaustedError if status == _ALLOCATION_FAILED else FailedPreconditionError
            raise kind(f"cuBLAS reports {self._library.cublasGetStatusName(status).decode()}")

    def product(
        self,
        dtype: DType,
        sizes: tuple[int, int, int, int],
        a: Matrices,
        b: Matrices,
        out: Matrices,
        precision: str = "float32",
    ) -> tuple[Callable[..., None], list[int]] | None:
        """Return what computes `out = a @ b`, unless cuBLAS cannot take such strides or such a dtype.

        It takes their addresses, and then the integers that are returned with it, which may be traced sizes.
        Half types run on tensor cores, and so does float32 if its `precision` is "tf32".
        """
        name, (_, rows, columns, depth) = dtypes.name_of(dtype), sizes
        left, right, result = a.spelled(rows, depth), b.spelled(depth, columns), out.spelled(rows, columns)
        if not (left and right and result and result[0] == _AS_IT_IS and all(size < _LIMIT for size in sizes)):
            return None
        if name == "bfloat16" and not self._has_bfloat16:
            return None
        kind, factors = _DATA_TYPES[name], np.array([1, 0], computed_as(name))
        method = _COMPUTE_TYPES[precision if name == "float32" else factors.dtype.name], _ANY_ALGORITHM

        def launch(a: int, b: int, out: int, count: int, rows: int, columns: int, depth: int, *steps: int) -> None:
            self._call("SetStream_v2", self._handle, self._stream())  # This also forgets the workspace.
            self._call("SetWorkspace_v2", self._handle, self._workspace.address, _WORKSPACE_BYTES)
            one, zero = address_of(factors), address_of(factors) + factors.itemsize
            operands = one, b, kind, *steps[2:4], a, kind, *steps[:2], zero, out, kind, *steps[4:]
            shape = right[0], left[0], columns, rows, depth
            self._call("GemmStridedBatchedEx", self._handle, *shape, *operands, count, *method)

        return launch, [*sizes, *left[1:], *right[1:], *result[1:]]
