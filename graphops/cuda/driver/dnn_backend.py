"""cuDNN's backend API through ctypes: descriptors, whose attributes are set and then finalised.

Every name here is that of `cudnn_graph.h`, without its prefix.
"""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import byref, c_int, c_int64, c_void_p
from typing import Any

from ops_registry import FailedPreconditionError, GraphOpsError, ResourceExhaustedError, UnimplementedError

_SIGNATURES: dict[str, list[Any]] = {
    "Create": [c_void_p],
    "SetStream": [c_void_p, c_void_p],
    "BackendCreateDescriptor": [c_int, c_void_p],
    "BackendDestroyDescriptor": [c_void_p],
    "BackendSetAttribute": [c_void_p, c_int, c_int, c_int64, c_void_p],
    "BackendGetAttribute": [c_void_p, c_int, c_int, c_int64, c_void_p, c_void_p],
    "BackendFinalize": [c_void_p],
    "BackendExecute": [c_void_p, c_void_p, c_void_p],
    "GetLastErrorString": [c_void_p, ctypes.c_size_t],
}
_ERRORS: dict[int, type[GraphOpsError]] = dict.fromkeys(range(3000, 4000), UnimplementedError)  # NOT_SUPPORTED
_ERRORS |= dict.fromkeys((4003, 4004), ResourceExhaustedError)  # HOST_ALLOCATION_FAILED, DEVICE_ALLOCATION_FAILED

KINDS = {
    "CONVOLUTION": 1,
    "ENGINE": 2,
    "ENGINECFG": 3,
    "ENGINEHEUR": 4,
    "EXECUTION_PLAN": 5,
    "OPERATION_CONVOLUTION_FORWARD": 10,
    "OPERATION_CONVOLUTION_BACKWARD_FILTER": 11,
    "OPERATION_CONVOLUTION_BACKWARD_DATA": 12,
    "OPERATIONGRAPH": 15,
    "VARIANT_PACK": 16,
    "TENSOR": 17,
}
TYPES: dict[str, tuple[int, Any]] = {
    "HANDLE": (0, c_void_p),
    "DATA_TYPE": (1, c_int),
    "INT64": (3, c_int64),
    "FLOAT": (4, ctypes.c_float),
    "DOUBLE": (5, ctypes.c_double),
    "VOID_PTR": (6, c_void_p),
    "CONVOLUTION_MODE": (7, c_int),
    "HEUR_MODE": (8, c_int),
    "NUMERICAL_NOTE": (11, c_int),
    "BACKEND_DESCRIPTOR": (15, c_void_p),
    "BEHAVIOR_NOTE": (19, c_int),
}
_NESTED = "BACKEND_DESCRIPTOR"
_MOST_NOTES = 32
ATTRIBUTES = {
    "CONVOLUTION_COMP_TYPE": (100, "DATA_TYPE"),
    "CONVOLUTION_CONV_MODE": (101, "CONVOLUTION_MODE"),
    "CONVOLUTION_DILATIONS": (102, "INT64"),
    "CONVOLUTION_FILTER_STRIDES": (103, "INT64"),
    "CONVOLUTION_POST_PADDINGS": (104, "INT64"),
    "CONVOLUTION_PRE_PADDINGS": (105, "INT64"),
    "CONVOLUTION_SPATIAL_DIMS": (106, "INT64"),
    "ENGINEHEUR_MODE": (200, "HEUR_MODE"),
    "ENGINEHEUR_OPERATION_GRAPH": (201, _NESTED),
    "ENGINEHEUR_RESULTS": (202, _NESTED),
    "ENGINECFG_ENGINE": (300, _NESTED),
    "EXECUTION_PLAN_HANDLE": (400, "HANDLE"),
    "EXECUTION_PLAN_ENGINE_CONFIG": (401, _NESTED),
    "EXECUTION_PLAN_WORKSPACE_SIZE": (402, "INT64"),
    "OPERATION_CONVOLUTION_FORWARD_ALPHA": (700, "DOUBLE"),
    "OPERATION_CONVOLUTION_FORWARD_BETA": (701, "DOUBLE"),
    "OPERATION_CONVOLUTION_FORWARD_CONV_DESC": (702, _NESTED),
    "OPERATION_CONVOLUTION_FORWARD_W": (703, _NESTED),
    "OPERATION_CONVOLUTION_FORWARD_X": (704, _NESTED),
    "OPERATION_CONVOLUTION_FORWARD_Y": (705, _NESTED),
    "OPERATION_CONVOLUTION_BWD_DATA_ALPHA": (706, "DOUBLE"),
    "OPERATION_CONVOLUTION_BWD_DATA_BETA": (707, "DOUBLE"),
    "OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC": (708, _NESTED),
    "OPERATION_CONVOLUTION_BWD_DATA_W": (709, _NESTED),
    "OPERATION_CONVOLUTION_BWD_DATA_DX": (710, _NESTED),
    "OPERATION_CONVOLUTION_BWD_DATA_DY": (711, _NESTED),
    "OPERATION_CONVOLUTION_BWD_FILTER_ALPHA": (712, "DOUBLE"),
    "OPERATION_CONVOLUTION_BWD_FILTER_BETA": (713, "DOUBLE"),
    "OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC": (714, _NESTED),
    "OPERATION_CONVOLUTION_BWD_FILTER_DW": (715, _NESTED),
    "OPERATION_CONVOLUTION_BWD_FILTER_X": (716, _NESTED),
    "OPERATION_CONVOLUTION_BWD_FILTER_DY": (717, _NESTED),
    "OPERATIONGRAPH_HANDLE": (800, "HANDLE"),
    "OPERATIONGRAPH_OPS": (801, _NESTED),
    "TENSOR_BYTE_ALIGNMENT": (900, "INT64"),
    "TENSOR_DATA_TYPE": (901, "DATA_TYPE"),
    "TENSOR_DIMENSIONS": (902, "INT64"),
    "TENSOR_STRIDES": (903, "INT64"),
    "TENSOR_UNIQUE_ID": (906, "INT64"),
    "VARIANT_PACK_UNIQUE_IDS": (1000, "INT64"),
    "VARIANT_PACK_DATA_POINTERS": (1001, "VOID_PTR"),
    "VARIANT_PACK_WORKSPACE": (1003, "VOID_PTR"),
    "ENGINE_NUMERICAL_NOTE": (1303, "NUMERICAL_NOTE"),
    "ENGINE_BEHAVIOR_NOTE": (1305, "BEHAVIOR_NOTE"),
}
"""The number and the type of each attribute."""


class Backend:
    """The loaded library."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self.functions = {name: library[f"cudnn{name}"] for name in _SIGNATURES}
        for name, function in self.functions.items():
            function.argtypes = _SIGNATURES[name]

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.functions[name](*arguments):
            self.functions["GetLastErrorString"](reason := ctypes.create_string_buffer(1024), len(reason))
            kind = _ERRORS.get(status, FailedPreconditionError)
            raise kind(f"cudnn{name} reports status {status}: {reason.value.decode(errors='replace')}")

    def describe(self, kind: str, prefix: str = "", /, **attributes: Any) -> "Descriptor":
        """Return a finalised descriptor. The names of its attributes start with its `kind`, or with `prefix`."""
        descriptor = Descriptor(self, kind)
        for name, value in attributes.items():
            descriptor.set(f"{prefix or kind}_{name}", value if isinstance(value, Sequence) else [value])
        self.call("BackendFinalize", descriptor.address)
        return descriptor


class Descriptor:
    """It keeps alive those that it was made from, since cuDNN may point to them."""

    def __init__(self, backend: Backend, kind: str) -> None:
        backend.call("BackendCreateDescriptor", KINDS[kind], byref(made := c_void_p()))
        self.address, self._backend, self._parts = made.value, backend, list[Descriptor]()
        weakref.finalize(self, backend.functions["BackendDestroyDescriptor"], made).atexit = False

    def set(self, name: str, values: Sequence[Any]) -> None:
        attribute, type_name = ATTRIBUTES[name]
        if type_name == _NESTED:
            self._parts += values
            values = [part.address for part in values]
        code, element = TYPES[type_name]
        array = (element * len(values))(*values)
        self._backend.call("BackendSetAttribute", self.address, attribute, code, len(values), array)

    def number(self, name: str) -> int:
        return self._numbers(name, 1)[0]

    def notes(self, name: str) -> list[int]:
        """NVIDIA's own frontend gives room for all, rather than first ask how many there are."""
        return self._numbers(name, _MOST_NOTES)

    def descriptor(self, name: str, kind: str) -> "Descriptor":
        return self._descriptors(name, kind, 1)[0]

    def descriptors(self, name: str, kind: str) -> list["Descriptor"]:
        return self._descriptors(name, kind, count) if (count := self._get(name, 0, None)) else []

    def _numbers(self, name: str, most: int) -> list[int]:
        array = (TYPES[ATTRIBUTES[name][1]][1] * most)()
        return list(array[: self._get(name, most, array)])

    def _descriptors(self, name: str, kind: str, most: int) -> list["Descriptor"]:
        """cuDNN fills empty ones."""
        filled = [Descriptor(self._backend, kind) for _ in range(most)]
        for descriptor in filled:
            descriptor._parts.append(self)
        return filled[: self._get(name, most, (c_void_p * most)(*(each.address for each in filled)))]

    def _get(self, name: str, most: int, array: Any) -> int:
        (attribute, type_name), count = ATTRIBUTES[name], c_int64()
        code = TYPES[type_name][0]
        self._backend.call("BackendGetAttribute", self.address, attribute, code, most, byref(count), array)
        return count.value
