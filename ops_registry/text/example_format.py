"""Reading a serialized `tf.train.Example`, which is little enough of protobuf's wire format to decode here.

An Example holds (1) features, which hold (1) entries of (1) a key and (2) a Feature. That holds a list of
(1) strings, (2) floats or (3) integers, which holds (1) its values, packed or one by one.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from ops_registry.core import InvalidArgumentError, dtypes
from ops_registry.core.limits.deadline import check_deadline

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_LIST_DTYPES = {1: dtypes.string, 2: np.dtype(np.float32), 3: np.dtype(np.int64)}
_MALFORMED = "it is not a serialized Example"


def features_of(example: bytes) -> dict[bytes, bytes]:
    """Return each Feature by its key, still serialized. Where a key repeats, the last one counts."""
    features = {}
    for group in _delimited(example, 1):
        for entry in _delimited(group, 1):
            parts = {number: payload for number, wire_type, payload in _fields(entry) if wire_type == _DELIMITED}
            features[parts.get(1, b"")] = parts.get(2, b"")
    return features


def values_of(feature: bytes, dtype: dtypes.DType) -> list[Any] | None:
    r"""Return the values of a Feature, or None if it holds no list.

    >>> values_of(b"\x1a\x05\x0a\x03\x07\xac\x02", np.dtype("int64"))
    [7, 300]
    """
    if not feature:
        return None
    kind, wire_type, values = next(_fields(feature))
    if kind not in _LIST_DTYPES or wire_type != _DELIMITED:
        raise InvalidArgumentError(_MALFORMED)
    if _LIST_DTYPES[kind] != dtype:
        raise InvalidArgumentError(f"it is {dtypes.name_of(_LIST_DTYPES[kind])}, but must be {dtypes.name_of(dtype)}")
    if dtype == dtypes.string:
        return list(_delimited(values, 1))
    wire_types = (_DELIMITED, _FIXED32 if dtype.kind == "f" else _VARINT)
    packed = b"".join(payload for number, wire, payload in _fields(values) if number == 1 and wire in wire_types)
    return _floats(packed) if dtype.kind == "f" else _integers(packed)


def _floats(packed: bytes) -> list[float]:
    if len(packed) % 4:
        raise InvalidArgumentError(_MALFORMED)
    return list(struct.unpack(f"<{len(packed) // 4}f", packed))


def _integers(packed: bytes) -> list[int]:
    values, position = [], 0
    while position < len(packed):
        check_deadline()
        value, position = _varint(packed, position)
        values.append((value + 2**63) % 2**64 - 2**63)
    return values


def _delimited(message: bytes, wanted: int) -> Iterator[bytes]:
    return (payload for number, wire_type, payload in _fields(message) if (number, wire_type) == (wanted, _DELIMITED))


def _fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield the number, the wire type and the bytes of each field."""
    end = 0
    while end < len(message):
        check_deadline()
        tag, start = _varint(message, end)
        number, wire_type = divmod(tag, 8)
        if wire_type == _DELIMITED:
            length, start = _varint(message, start)
            end = start + length
        elif wire_type == _VARINT:
            end = _varint(message, start)[1]
        elif wire_type in (_FIXED32, _FIXED64):
            end = start + (4 if wire_type == _FIXED32 else 8)
        else:
            raise InvalidArgumentError(_MALFORMED)
        if end > len(message):
            raise InvalidArgumentError(_MALFORMED)
        yield number, wire_type, message[start:end]


def _varint(message: bytes, start: int) -> tuple[int, int]:
    """Return the number at `start`, and where it ends."""
    value = 0
    for place, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise InvalidArgumentError(_MALFORMED)
