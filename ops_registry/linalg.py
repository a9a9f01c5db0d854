"""Matrix products."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
    shapes,
)

__all__ = ["BatchMatMulV2", "MatMul"]


class MatrixProduct(Operation, registered=False):
    """The product of the matrices in the last two axes of two inputs; the axes before broadcast."""

    @property
    def transposed(self) -> tuple[bool, bool]:
        """Whether each input's matrices are transposed first."""
        raise NotImplementedError

    @property
    def conjugated(self) -> tuple[bool, bool]:
        """Whether each input's matrices are conjugated first."""
        return False, False

    def infer(self, left: Spec, right: Spec) -> Dims:
        names = " and ".join(port.name for port in self.schema.inputs[:2])
        if min(left.rank, right.rank) < 2:
            raise InvalidArgumentError(f"{names} must have rank 2 or more")
        (rows, left_depth), (right_depth, columns) = (
            reversed(spec.dims[-2:]) if transposed else spec.dims[-2:]
            for spec, transposed in zip((left, right), self.transposed, strict=True)
        )
        shapes.merge_size(f"the inner sizes of {names}", left_depth, right_depth)
        return (*shapes.broadcast(f"the batch axes of {names}", left.dims[:-2], right.dims[:-2]), rows, columns)

    def reference(self, *factors: Array) -> Array:
        left, right = (
            (factor.conj() if conjugated else factor).swapaxes(-1, -2) if transposed else factor
            for factor, transposed, conjugated in zip(
                map(precise, factors), self.transposed, self.conjugated, strict=True
            )
        )
        return np.asarray(left @ right)


class MatMul(MatrixProduct):
    """The product of two matrices."""

    a: Input = port(TypeVariable("T", dtypes.NUMBERS - {"int8", "int16"}), rank=2)
    b: Input = port("T", rank=2)
    _: KW_ONLY
    transpose_a: bool = False
    transpose_b: bool = False
    grad_a: bool = False
    grad_b: bool = False
    product = output("T")

    @property
    def transposed(self) -> tuple[bool, bool]:
        return self.transpose_a, self.transpose_b


class BatchMatMulV2(MatrixProduct):
    """The products of two stacks of matrices, which broadcast. `adj_x` takes the adjoint of `x`."""

    x: Input = port(TypeVariable("T", dtypes.NUMBERS - {"int8"}))
    y: Input = port("T")
    _: KW_ONLY
    adj_x: bool = False
    adj_y: bool = False
    grad_x: bool = False
    grad_y: bool = False
    output = output("T")

    @property
    def transposed(self) -> tuple[bool, bool]:
        return self.adj_x, self.adj_y

    @property
    def conjugated(self) -> tuple[bool, bool]:
        return self.transposed
