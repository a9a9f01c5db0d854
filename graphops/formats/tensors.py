"""Dtypes, shapes and tensors as TensorFlow's messages hold them."""

from functools import cache, partial
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from graphops.formats.messages import DataType, Message
from ops_registry.core import Array, Spec, dtypes, shapes
from ops_registry.core.dtypes import DType
from ops_registry.core.errors import DataLossError
from ops_registry.core.limits.memory import require_array
from ops_registry.core.literal import Literal

_REFERENCE_OFFSET = 100
_NUMPY_NAMES = {"half": "float16", "float": "float32", "double": "float64"}
_TENSORFLOW_NAMES = {ours: theirs for theirs, ours in _NUMPY_NAMES.items()}

# The list that holds each dtype's elements, and what the entries of that list are.
_LISTS = {
    "bool": ("bool_val", "bool"),
    "float16": ("half_val", "uint16"),
    "bfloat16": ("half_val", "uint16"),
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "int64": ("int64_val", "int64"),
    "uint32": ("uint32_val", "uint32"),
    "uint64": ("uint64_val", "uint64"),
    "string": ("string_val", "object"),
} | {name: ("int_val", name) for name in ("int8", "int16", "int32", "uint8", "uint16")}
_LISTS |= {name: ("int_val", name.removeprefix("q")) for name in dtypes.QUANTIZED}


@cache
def decode_dtype(number: int) -> DType:
    """Return the dtype of a DataType number; one that graphops lacks becomes an opaque dtype."""
    value = DataType.values_by_number.get(number - _REFERENCE_OFFSET * (number > _REFERENCE_OFFSET))
    name = value.name.removeprefix("DT_").lower() if value else f"dtype {number}"
    name = _NUMPY_NAMES.get(name, name)
    return dtypes.as_dtype(name) if name in _LISTS else dtypes.opaque(name)


def encode_dtype(dtype: DType) -> int:
    name = dtypes.name_of(dtype)
    return int(DataType.values_by_name[f"DT_{_TENSORFLOW_NAMES.get(name, name).upper()}"].number)


def decode_shape(message: Message) -> shapes.Shape:
    return None if message.unknown_rank else shapes.as_shape([dim.size for dim in message.dim])


def encode_shape(shape: shapes.Shape, message: Message) -> None:
    message.unknown_rank = shape is None
    for size in shape or ():
        message.dim.add(size=-1 if size is None else size)


def decode_tensor(message: Message) -> Literal:
    """Return a TensorProto as a Literal, whose elements are decoded when they are first read."""
    dtype, shape = decode_dtype(message.dtype), tuple(dim.size for dim in message.tensor_shape.dim)
    shapes.checked(shape)
    return Literal(dtype, shape, partial(_decode_elements, message, dtype, shape))


def encode_tensor(literal: Literal, message: Message) -> None:
    message.dtype = encode_dtype(literal.dtype)
    encode_shape(literal.shape, message.tensor_shape)
    if literal.dtype == dtypes.string:
        message.string_val.extend(literal.array.ravel())
    else:
        message.tensor_content = literal.array.tobytes()


def _decode_elements(message: Message, dtype: DType, shape: tuple[int, ...]) -> Array:
    size = prod(shape)
    require_array(Spec(dtype, shape))
    if content := message.tensor_content:
        return _from_content(content, dtype, size).reshape(shape)
    listed = _from_list(message, dtype)[:size]
    if len(listed) == size:
        return listed.reshape(shape)
    if len(listed) > 1:
        return np.pad(listed, (0, size - len(listed)), "edge").reshape(shape)
    filler = listed if len(listed) else np.array([b"" if dtype == dtypes.string else 0], dtype)
    return np.broadcast_to(filler.reshape(()), shape)


def _from_list(message: Message, dtype: DType) -> Array:
    field, entry = _LISTS[dtypes.name_of(dtype)]
    values = getattr(message, field)
    entries = np.fromiter(values, "int32" if field in ("int_val", "half_val") else entry, len(values)).astype(entry)
    if entries.nbytes % dtype.itemsize:
        raise DataLossError(f"{field} must hold pairs, but has {len(entries)} numbers")
    return entries.view(dtype)


def _from_content(content: bytes, dtype: DType, size: int) -> Array:
    if dtype == dtypes.string:
        return _strings_from_content(content, size)
    if len(content) != size * dtype.itemsize:
        raise DataLossError(f"the tensor has {len(content)} bytes, but its shape needs {size * dtype.itemsize}")
    return np.frombuffer(content, np.uint8) != 0 if dtype.kind == "b" else np.frombuffer(content, dtype)


def _strings_from_content(content: bytes, size: int) -> Array:
    """Decode a varint length for each string, followed by all their bytes."""
    lengths: list[int] = []
    position = length = shift = 0
    while len(lengths) < size and position < len(content) and shift < 64:
        byte, position = content[position], position + 1
        length, shift = length | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            lengths.append(length)
            length = shift = 0
    if len(lengths) < size or position + sum(lengths) != len(content):
        raise DataLossError(f"the tensor's bytes do not hold {size} strings")
    bounds = pairwise(accumulate(lengths, initial=position))
    return np.array([content[start:stop] for start, stop in bounds], object)
