"""DLPack exchange of arrays in a GPU's memory.

NumPy makes and reads the capsules, and so manages their ownership, using arrays that are never dereferenced. Only the
device that a capsule names is changed, and bfloat16, which NumPy lacks, travels as uint16.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from ops_registry import InvalidArgumentError
from ops_registry.core import Array, dtypes
from ops_registry.core.dtypes import DType

CPU, CUDA, CUDA_MANAGED = 1, 2, 13
DEFAULT_STREAM = 1
_UNSIGNED, _BFLOAT = 1, 4

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
Capsule = type(np.empty(0).__dlpack__())


class _Tensor(ctypes.Structure):
    """The first fields of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


class _Phantom(np.ndarray[Any, Any]):
    """A NumPy array that describes a GPU's memory.

    It never prints its elements: a debugger or an error report would otherwise read them, and end the process.
    """

    def __repr__(self) -> str:
        return f"<{self.dtype}{list(self.shape)} on a GPU>"

    __str__ = __repr__


def _tensor_in(capsule: object) -> _Tensor:
    return _Tensor.from_address(_pointer_in(capsule, b"dltensor"))


def phantom(owner: object, interface: dict[str, Any]) -> Array:
    """Return an array that describes a GPU's memory, and keeps its `owner` alive. Its elements must not be touched."""
    address = interface["data"][0] or 1  # NumPy takes no null, which an empty array may have.
    fields = {"shape": interface["shape"], "typestr": interface["typestr"], "strides": interface.get("strides")}
    described = SimpleNamespace(owner=owner, __array_interface__=fields | {"data": (address, False), "version": 3})
    return np.asarray(described).view(_Phantom)


def capsule_for(owner: object, address: int, shape: tuple[int, ...], dtype: DType, number: int) -> object:
    is_bfloat = dtypes.name_of(dtype) == "bfloat16"
    interface = {"data": (address, False), "shape": shape, "typestr": "<u2" if is_bfloat else dtype.str}
    tensor = _tensor_in(capsule := phantom(owner, interface).__dlpack__())
    tensor.device_type, tensor.device_id, tensor.code = CUDA, number, _BFLOAT if is_bfloat else tensor.code
    return capsule


def producer_of(capsule: object) -> object:
    """Wrap a bare capsule, such as TensorFlow's `to_dlpack` gives, whose elements are ready."""
    if not _is_named(capsule, b"dltensor"):
        raise InvalidArgumentError("a capsule must hold an unversioned DLPack tensor, and can be used only once")
    device = (tensor := _tensor_in(capsule)).device_type, tensor.device_id
    return SimpleNamespace(__dlpack__=lambda **options: capsule, __dlpack_device__=lambda: device)


def phantom_of(array: Any) -> Array:
    """Take an array of another library, which makes the default stream wait for its elements."""
    try:
        capsule = array.__dlpack__(stream=DEFAULT_STREAM)
    except RuntimeError:  # TensorFlow refuses any stream, and waits for its GPU. In DLPack, None means the default too.
        capsule = array.__dlpack__(stream=None)
    tensor = _tensor_in(capsule)
    own = tensor.device_type, tensor.device_id, tensor.code
    tensor.device_type, tensor.device_id, tensor.code = CPU, 0, _UNSIGNED if own[2] == _BFLOAT else own[2]
    try:
        result = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **options: capsule)).view(_Phantom)
    finally:
        tensor.device_type, tensor.device_id, tensor.code = own
    return result.view(dtypes.as_dtype("bfloat16")) if own[2] == _BFLOAT else result


def gpu_of(array: object) -> str | None:
    """Return the name of the GPU that holds an array of any library, if one does."""
    kind, number = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (CPU, 0)
    return f"cuda:{number}" if kind in (CUDA, CUDA_MANAGED) else None
