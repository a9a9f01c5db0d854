"""Large products on cuBLAS, if nvmath-python and the library are installed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from graphops.cuda.driver.memory import MemoryPool
from graphops.steps.memory import address_of
from ops_registry import FailedPreconditionError, ResourceExhaustedError
from ops_registry.core.dtypes import DType

_WORKSPACE_BYTES = 32 << 20  # With its own, cuBLAS would allocate inside a graph.
_AS_IT_IS, _TRANSPOSED = 0, 1
_PEDANTIC = 2  # No setting of the environment turns float32 into TF32, or into an emulation.
_ALLOCATION_FAILED = 3
_LIMIT = 2**31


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
    """A cuBLAS handle. `library` has the functions of `nvmath.bindings.cublas`."""

    def __init__(self, library: Any, pool: MemoryPool, stream: Callable[[], int]) -> None:
        self._library, self._stream, self._workspace = library, stream, pool.take(_WORKSPACE_BYTES)
        with self._checked():
            self._handle = library.create()
            library.set_math_mode(self._handle, _PEDANTIC)

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except self._library.cuBLASError as error:
            kind = ResourceExhaustedError if error.status == _ALLOCATION_FAILED else FailedPreconditionError
            raise kind(f"cuBLAS reports {error}") from None

    def product(
        self, dtype: DType, sizes: tuple[int, int, int, int], a: Matrices, b: Matrices, out: Matrices
    ) -> tuple[Callable[..., None], list[int]] | None:
        """Return what computes `out = a @ b`, unless cuBLAS cannot take such strides.

        It takes their addresses, and then the integers that are returned with it, which may be traced sizes.
        """
        _, rows, columns, depth = sizes
        left, right, result = a.spelled(rows, depth), b.spelled(depth, columns), out.spelled(rows, columns)
        if not (left and right and result and result[0] == _AS_IT_IS and all(size < _LIMIT for size in sizes)):
            return None
        library, handle, factors = self._library, self._handle, np.array([1, 0], dtype)
        multiply = library.sgemm_strided_batched if dtype == np.float32 else library.dgemm_strided_batched

        @self._checked()
        def launch(a: int, b: int, out: int, count: int, rows: int, columns: int, depth: int, *steps: int) -> None:
            library.set_stream(handle, self._stream())  # This also forgets the workspace.
            library.set_workspace(handle, self._workspace.address, _WORKSPACE_BYTES)
            one, zero = address_of(factors), address_of(factors) + dtype.itemsize
            operands = one, b, *steps[2:4], a, *steps[:2], zero, out, *steps[4:]
            multiply(handle, right[0], left[0], columns, rows, depth, *operands, count)

        return launch, [*sizes, *left[1:], *right[1:], *result[1:]]


def find_blas(pool: MemoryPool, stream: Callable[[], int]) -> Blas | None:
    from cuda.pathfinder import DynamicLibNotFoundError

    try:
        from nvmath.bindings import cublas

        return Blas(cublas, pool, stream)
    except (ImportError, DynamicLibNotFoundError):
        return None
