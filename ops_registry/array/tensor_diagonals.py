"""The diagonal of a whole tensor: the elements whose second half of coordinates repeats the first."""

from math import prod

import numpy as np

from ops_registry import ops
from ops_registry.array.shaping import sizes_of
from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    TypeVariable,
    dtypes,
    output,
    port,
    shapes,
)

__all__ = ["Diag", "DiagPart"]

T = TypeVariable("T", dtypes.INEXACT | dtypes.INDICES)


class Diag(Operation):
    """Diagonal tensor of twice the rank of `diagonal` (`tf.linalg.tensor_diag`; `np.diag` for a vector).

    `output[i, ..., k, i, ..., k] = diagonal[i, ..., k]`, and the rest is zero. `MatrixDiag` makes a batch of matrices
    instead.
    """

    diagonal: Input = port(T)
    output = output(T)

    def infer(self, diagonal: Spec) -> Dims:
        if not diagonal.rank:
            raise InvalidArgumentError("diagonal must have at least one axis")
        return diagonal.dims * 2

    def reference(self, diagonal: Array) -> Array:
        return np.diag(diagonal.ravel()).reshape(diagonal.shape * 2)

    def expand(self) -> Operand:
        matrix = ops.MatrixDiag(ops.Reshape(self.diagonal, [-1]))
        return ops.Reshape(matrix, ops.ConcatV2([sizes_of(self.diagonal)] * 2, 0))


class DiagPart(Operation):
    """Diagonal of a tensor, the inverse of `Diag` (`tf.linalg.tensor_diag_part`).

    The two halves of the input's shape must be equal, and the output has the shape of one.
    """

    input: Input = port(T)
    diagonal = output(T)

    def infer(self, input: Spec) -> shapes.Shape:
        if not input.rank or input.rank % 2:
            raise InvalidArgumentError(f"input must have a positive, even number of axes, not {input.rank}")
        half = input.rank // 2
        return shapes.merge("the two halves of the shape of input", input.dims[:half], input.dims[half:])

    def reference(self, input: Array) -> Array:
        shape = input.shape[: input.ndim // 2]
        return input.ravel()[:: prod(shape) + 1].reshape(shape)

    def expand(self) -> Operand:
        shape = sizes_of(self.input)[: ops.Rank(self.input) // 2]
        return ops.Reshape(ops.Reshape(self.input, [-1]).output[:: ops.Prod(shape, 0) + 1], shape)
