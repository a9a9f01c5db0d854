"""Python's operators, for Tensors and for ops with one output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np
import numpy.typing as npt

from ops_registry.core import dtypes
from ops_registry.core.registry import build

if TYPE_CHECKING:
    from ops_registry.core.tensor import Tensor

_Binary: TypeAlias = Callable[[Any, Any], "Tensor"]
_Method: TypeAlias = Callable[["Operand", "TensorLike"], "Tensor"]


def _op(op_type: str) -> _Binary:
    return lambda x, y: build(op_type, x, y)


def _reflected(function: _Binary) -> _Method:
    return lambda self, other: function(other, self)


def _tensors(x: TensorLike, y: TensorLike) -> list[Tensor]:
    return [side.as_tensor() for side in (x, y) if isinstance(side, Operand)]


def _all_or_nothing(function: _Binary) -> _Binary:
    """Make an operator that builds several nodes leave none behind if it fails."""

    def operator(x: TensorLike, y: TensorLike) -> Tensor:
        with _tensors(x, y)[0].graph.innermost().building():
            return function(x, y)

    return operator


def _rank(x: Any) -> int | None:
    if isinstance(x, list | tuple) and x:  # It may hold Tensors.
        inner = _rank(x[0])
        return None if inner is None else inner + 1
    if not isinstance(x, Operand):
        return int(np.ndim(x))
    shape = x.as_tensor().shape
    return None if shape is None else len(shape)


def _add(x: TensorLike, y: TensorLike) -> Tensor:
    return build("Add" if _tensors(x, y)[0].dtype == dtypes.string else "AddV2", x, y)


@_all_or_nothing
def _divide(x: TensorLike, y: TensorLike) -> Tensor:
    dtype, *others = {tensor.dtype for tensor in _tensors(x, y)}
    if dtypes.is_in(dtype, dtypes.INTEGERS) and not others:
        x, y = (build("Cast", side, DstT=np.float64) if isinstance(side, Operand) else side for side in (x, y))
    return build("RealDiv", x, y)


@_all_or_nothing
def _matmul(x: Any, y: Any) -> Tensor:
    def matrix(vector: Any, axis: int) -> Any:
        if isinstance(vector, list | tuple):
            return [[item] for item in vector] if axis else [vector]
        return build("ExpandDims", vector, axis) if isinstance(vector, Operand) else np.expand_dims(vector, axis)

    if _rank(x) == 1:
        product = _matmul(matrix(x, 0), y)
        return build("Squeeze", product, axis=[-1 if _rank(y) == 1 else -2])
    if _rank(y) == 1:
        return build("Squeeze", _matmul(x, matrix(y, 1)), axis=[-1])
    return build("MatMul" if _rank(x) == _rank(y) == 2 else "BatchMatMulV2", x, y)


class Operand:
    """Something whose operators add nodes. `==` stays identity, so operands can be dict keys."""

    __slots__ = ()
    __array_ufunc__ = None  # Makes `ndarray + operand` call our reflected method.

    def as_tensor(self) -> Tensor:
        """Return the Tensor that this stands for."""
        raise NotImplementedError

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(f"{self!r} has no value until a Session runs it")

    def __neg__(self) -> Tensor:
        return build("Neg", self)

    def __abs__(self) -> Tensor:
        dtype = self.as_tensor().dtype
        if dtypes.is_in(dtype, dtypes.COMPLEX):
            return build("ComplexAbs", self, Tout=np.finfo(dtype).dtype)
        return self.as_tensor() if dtypes.is_in(dtype, dtypes.UNSIGNED) else build("Abs", self)

    def __invert__(self) -> Tensor:
        return build("LogicalNot", self)

    __add__: _Method = _add
    __sub__: _Method = _op("Sub")
    __mul__: _Method = _op("Mul")
    __truediv__: _Method = _divide
    __floordiv__: _Method = _op("FloorDiv")
    __mod__: _Method = _op("FloorMod")
    __pow__: _Method = _op("Pow")
    __matmul__: _Method = _matmul
    __and__: _Method = _op("LogicalAnd")
    __or__: _Method = _op("LogicalOr")
    __lt__: _Method = _op("Less")
    __le__: _Method = _op("LessEqual")
    __gt__: _Method = _op("Greater")
    __ge__: _Method = _op("GreaterEqual")

    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rtruediv__ = _reflected(__truediv__)
    __rfloordiv__ = _reflected(__floordiv__)
    __rmod__ = _reflected(__mod__)
    __rpow__ = _reflected(__pow__)
    __rmatmul__ = _reflected(__matmul__)
    __rand__ = _reflected(__and__)
    __ror__ = _reflected(__or__)


TensorLike: TypeAlias = Operand | npt.ArrayLike | Sequence[Any]
"""What an input port accepts. A list may hold Tensors."""
