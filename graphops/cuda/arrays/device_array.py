"""Arrays in a GPU's memory."""

from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np

from graphops.cuda.arrays import dlpack
from graphops.cuda.driver.interface import Driver
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType, DTypeLike


@dataclass(slots=True)
class _Storage:
    """The elements are on the host, or at an address that `owner` keeps valid, or both."""

    host: Array | None = None
    address: int | None = None
    owner: object = None


class DeviceArray:
    """A row-major array on a GPU. `np.asarray` copies it to the host.

    PyTorch, CuPy, JAX and Numba take it without a copy, by DLPack or by `__cuda_array_interface__`.
    """

    is_immutable = True  # So a record, such as an LstmState, needs no copy of it.

    def __init__(self, driver: Driver, shape: tuple[int, ...], dtype: DType, storage: _Storage) -> None:
        self.driver, self.shape, self.dtype, self._storage = driver, shape, dtype, storage
        self.ndim, self.size = len(shape), prod(shape)
        self.nbytes = self.size * dtype.itemsize

    @classmethod
    def empty(cls, driver: Driver, shape: tuple[int, ...], dtype: DType) -> Self:
        with driver.in_use():
            memory = driver.pool.take(prod(shape) * dtype.itemsize)
        return cls.at(driver, shape, dtype, memory.address, memory)

    @classmethod
    def copied(cls, driver: Driver, shape: tuple[int, ...], dtype: DType, address: int) -> Self:
        """Return a new array with the elements that lie at an address."""
        with driver.in_use():
            memory = driver.pool.take(nbytes := prod(shape) * dtype.itemsize)
            driver.copy(memory.address, address, nbytes)
        return cls(driver, shape, dtype, _Storage(None, memory.address, memory))

    @classmethod
    def at(cls, driver: Driver, shape: tuple[int, ...], dtype: DType, address: int, owner: object) -> Self:
        return cls(driver, shape, dtype, _Storage(None, address, owner))

    @classmethod
    def mirroring(cls, driver: Driver, array: Array) -> Self:
        """Stand for a row-major array that will not change. It is copied when the GPU first needs it."""
        return cls(driver, array.shape, array.dtype, _Storage(array))

    @property
    def mirror(self) -> Array | None:
        """Its elements on the host, if that has them too."""
        return self._storage.host

    @property
    def address(self) -> int:
        storage = self._storage
        if storage.address is None:
            with self.driver.in_use():
                if storage.address is None:
                    assert storage.host is not None
                    storage.owner = memory = self.driver.pool.take(self.nbytes)
                    self.driver.upload(memory.address, storage.host)
                    storage.address = memory.address
        return storage.address

    def copy(self) -> Self:
        if self._storage.address is not None:
            return self.copied(self.driver, self.shape, self.dtype, self._storage.address)
        result = self.empty(self.driver, self.shape, self.dtype)
        with self.driver.in_use():
            self.driver.upload(result.address, np.asarray(self))
        return result

    def view(self) -> Self:
        """Return another object for the same memory."""
        return type(self)(self.driver, self.shape, self.dtype, self._storage)

    def tobytes(self) -> bytes:
        return np.asarray(self).tobytes()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if (host := self._storage.host) is None:
            with self.driver.in_use():
                self.driver.download(host := np.empty(self.shape, self.dtype), self.address)
            copy = copy and None  # It is a new array already.
        return np.array(host, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """A run has ended before its results are seen, so there is no stream to wait for."""
        data = (self.address if self.size else 0, False)
        return {"shape": self.shape, "typestr": self.dtype.str, "data": data, "strides": None, "version": 3}

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.driver.number

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device not in (None, self.__dlpack_device__()) or copy:
            raise BufferError("a DeviceArray is exported only as it is")
        return dlpack.capsule_for(self, self.address, self.shape, self.dtype, self.driver.number)

    def __repr__(self) -> str:
        return f"<DeviceArray {Spec(self.dtype, self.shape)} on cuda:{self.driver.number}>"
