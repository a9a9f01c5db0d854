"""Converting and checking what is fed."""

from collections.abc import Callable

import numpy as np

from ops_registry import InvalidArgumentError, Tensor
from ops_registry.core import Array, dtypes, shapes
from ops_registry.core.arrays import as_array
from ops_registry.core.dtypes import DType


class Feed:
    """Converts and checks what is fed to one tensor."""

    __slots__ = ("_accepted_shape", "_convert", "_dtype", "_tensor")

    def __init__(self, tensor: Tensor, convert: Callable[[object, DType | None], Array] = as_array) -> None:
        self._tensor, self._convert = tensor, convert
        # Objects are always checked. A dtype that was unpickled is equal to that of new arrays, but not the same.
        self._dtype = None if tensor.dtype.hasobject else np.dtype(tensor.dtype.type)
        self._accepted_shape: tuple[int, ...] | None = None

    def accept(self, value: object) -> Array:
        if (
            type(value) is np.ndarray
            and value.dtype is self._dtype
            and value.shape == self._accepted_shape
            and value.flags.c_contiguous
        ):
            return value
        tensor = self._tensor
        try:
            array = self._convert(value, None if tensor.dtype == dtypes.unknown else tensor.dtype)
            if not shapes.compatible(array.shape, tensor.shape):
                raise InvalidArgumentError(f"its shape is {shapes.show(array.shape)}")
        except InvalidArgumentError as error:
            raise tensor.op.origin.blame(InvalidArgumentError(f"cannot feed {tensor!r}: {error}")) from None
        self._accepted_shape = array.shape
        return array
