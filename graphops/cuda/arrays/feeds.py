"""Taking a feed that is on a GPU already."""

import numpy as np

from graphops.cuda.arrays import dlpack
from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.driver.interface import Driver
from graphops.steps.convention import DATA_ALIGNMENT
from graphops.steps.memory import address_of
from ops_registry import InvalidArgumentError
from ops_registry.core import Array
from ops_registry.core.arrays import as_array
from ops_registry.core.dtypes import DType


def accept(driver: Driver, value: object, dtype: DType | None) -> Array | DeviceArray:
    """An array on the GPU stays there. If its dtype or its layout is another, the host converts it."""
    if isinstance(value, DeviceArray) and value.driver is driver and value.dtype == dtype:
        return value.view()
    if type(value) is np.ndarray:
        return as_array(value, dtype)
    if type(value) is dlpack.Capsule:
        value = dlpack.producer_of(value)
    with driver.in_use():
        if (phantom := _described(driver, value)) is None:
            return as_array(value, dtype)
        if not phantom.size:
            return as_array(np.empty(phantom.shape, phantom.dtype), dtype)
        if not driver.holds(address := address_of(phantom)):
            raise InvalidArgumentError(f"it is not in the memory of cuda:{driver.number}")
        if phantom.flags.c_contiguous and (dtype is None or phantom.dtype == dtype):
            if address % DATA_ALIGNMENT:  # Kernels load vectors.
                copy = DeviceArray.copied(driver, phantom.shape, phantom.dtype, address)
                driver.wait()  # Its owner may reuse the memory as soon as the phantom goes.
                return copy
            return DeviceArray.at(driver, phantom.shape, phantom.dtype, address, phantom)
        low, high = np.lib.array_utils.byte_bounds(phantom)
        driver.download(span := np.empty(high - low, np.uint8), low)
    return as_array(np.ndarray(phantom.shape, phantom.dtype, span, address - low, phantom.strides), dtype)


def _described(driver: Driver, value: object) -> Array | None:
    if hasattr(value, "__dlpack_device__"):
        if not dlpack.gpu_of(value):
            return None
        try:
            return dlpack.phantom_of(value)
        except Exception as error:  # TensorFlow's errors have a base class of their own.
            raise InvalidArgumentError(f"DLPack cannot pass it: {error}") from None
    if (interface := getattr(value, "__cuda_array_interface__", None)) is None:
        return None
    if interface.get("mask") is not None:
        raise InvalidArgumentError("it has a mask")
    if interface.get("stream") is not None:
        driver.wait(interface["stream"])
    return dlpack.phantom(value, interface)
