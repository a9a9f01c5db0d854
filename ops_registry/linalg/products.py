"""The cross product, and the matrix products whose factors may differ in dtype."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.linalg.matmul import BatchMatrixProduct, MatrixProduct

__all__ = ["BatchMatMulV3", "Cross", "SparseMatMul"]

_FACTORS = dtypes.INEXACT | dtypes.SIGNED | {"uint8"}
_SINGLES = frozenset({"float32", "bfloat16"})


class Cross(Operation):
    """Cross product of the 3-vectors along the last axis of `a` and `b`, which have one shape (`np.cross`)."""

    a: Input = port(TypeVariable("T", dtypes.REALS))
    b: Input = port("T")
    product = output("T")

    def infer(self, a: Spec, b: Spec) -> Dims:
        dims = Spec(a.dtype, shapes.merge("the shapes of a and b", a.shape, b.shape)).dims
        if not shapes.compatible(dims[-1:], (3,)):
            raise InvalidArgumentError(f"a and b must end in an axis of size 3, but have shape {shapes.show(dims)}")
        return (*dims[:-1], 3)

    def reference(self, a: Array, b: Array) -> Array:
        return np.cross(precise(a), precise(b))

    def expand(self) -> Operand:
        a, b = ops.Unpack(self.a, num=3, axis=-1).output, ops.Unpack(self.b, num=3, axis=-1).output
        return ops.Pack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=-1)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"a": Cross(self.b, grad), "b": Cross(grad, self.a)}


class BatchMatMulV3(BatchMatrixProduct):
    """Batched matrix multiplication of mixed dtypes: `BatchMatMulV2` of `x` and `y`, each cast to `Tout` first."""

    x: Input = port(TypeVariable("Ta", _FACTORS))
    y: Input = port(TypeVariable("Tb", _FACTORS))
    _: KW_ONLY
    Tout: DTypeAttr = attr(allowed=_FACTORS - {"int8", "uint8"})
    output = output("Tout")

    def reference(self, *factors: Array) -> Array:
        pairs = zip(factors, self.input_tensors, strict=True)
        return super().reference(*(x if given.dtype == self.Tout else x.astype(self.Tout) for x, given in pairs))

    def expand(self) -> Operand:
        x, y = (ops.Cast(factor, DstT=self.Tout) for factor in self.input_tensors)
        return ops.BatchMatMulV2(x, y, adj_x=self.adj_x, adj_y=self.adj_y)


class SparseMatMul(MatrixProduct):
    """Matrix multiplication of dense float32 or bfloat16 matrices, in float32, as by `MatMul`.

    The hints `a_is_sparse` and `b_is_sparse` are ignored. `SparseTensorDenseMatMul` takes a sparse tensor.
    """

    a: Input = port(TypeVariable("Ta", _SINGLES, np.float32), rank=2)
    b: Input = port(TypeVariable("Tb", _SINGLES, np.float32), rank=2)
    _: KW_ONLY
    transpose_a: bool = False
    transpose_b: bool = False
    a_is_sparse: bool = False
    b_is_sparse: bool = False
    product = output(np.float32)

    @property
    def transposed(self) -> tuple[bool, bool]:
        return self.transpose_a, self.transpose_b

    def expand(self) -> Operand:
        a, b = (ops.Cast(factor, DstT=np.float32) for factor in self.input_tensors)
        return ops.MatMul(a, b, transpose_a=self.transpose_a, transpose_b=self.transpose_b)
