"""The V1 checkpoint: tables whose first value lists the slices, and whose other values hold them."""

from collections.abc import Iterable
from functools import partial
from math import prod

import numpy as np

from graphops.formats.checkpoints.encoding import Cursor, bytes_of
from graphops.formats.checkpoints.slices import SavedTensor, StoredSlice, shape_of, slice_key
from graphops.formats.checkpoints.source import RandomAccessFile, blaming
from graphops.formats.checkpoints.table import MAX_EXPANSION, SortedTable
from graphops.formats.messages import Message, message_class
from graphops.formats.tensors import decode_tensor, encode_dtype, encode_shape
from ops_registry.core import Array, dtypes
from ops_registry.core.errors import DataLossError

_Record = message_class("SavedTensorSlices")

# The field numbers that lead from a record to a list that is packed just as an array's memory is.
_PACKED_LISTS = {"float32": (2, 3, 5), "float64": (2, 3, 6), "complex64": (2, 3, 9), "complex128": (2, 3, 12)}
_VARINT, _SIZED = 0, 2  # protobuf's wire types


def read_v1(shards: Iterable[RandomAccessFile]) -> dict[str, SavedTensor]:
    """Return the tensors of a checkpoint. The slices of one tensor may be in several shards."""
    tensors: dict[str, SavedTensor] = {}
    for shard in shards:
        with blaming(shard.path):
            table = SortedTable(shard)
            listing = _listing(table)
        allowance = MAX_EXPANSION * shard.size  # An element takes at least a byte before compression.
        for listed in listing:
            with blaming(shard.path, listed.name):
                found = SavedTensor.decode(listed.type, listed.shape)
                if (tensor := tensors.setdefault(listed.name, found)) != found:
                    raise DataLossError(f"it is {found.spec} here, and {tensor.spec} elsewhere")
                for part in listed.slice:
                    box, key = tensor.box_of(part), slice_key(listed.name.encode(), part)
                    if (allowance := allowance - prod(shape_of(box))) < 0:
                        raise DataLossError(f"the file is too small to hold {tensor.spec}")
                    tensor.slices.append(StoredSlice(box, partial(_read_into, shard, table, listed.name, key)))
    return dict(sorted(tensors.items()))


def _listing(table: SortedTable) -> Message:
    record = table.get(b"")
    if record is None or not (message := _Record.FromString(record)).HasField("meta"):
        raise DataLossError("it has no list of tensors")
    return message.meta.tensor


def _read_into(shard: RandomAccessFile, table: SortedTable, name: str, key: bytes, target: Array) -> None:
    with blaming(shard.path, name):
        if (record := table.get(key)) is None:
            raise DataLossError("one of its slices has no entry")
        path = _PACKED_LISTS.get(dtypes.name_of(target.dtype))
        if path and len(packed := _nested_field(record, path)) == target.nbytes:
            bytes_of(target)[:] = packed  # Through a message, weights would be copied three more times.
        else:
            target[...] = _decode_list(_Record.FromString(record).data.data, target)


def _decode_list(message: Message, like: Array) -> Array:
    """Decode a TensorProto that has neither dtype nor shape, and whose list may not be short."""
    count = sum(len(values) for field, values in message.ListFields() if field.is_repeated)
    if count != (needed := like.size * (2 if np.iscomplexobj(like) else 1)):
        raise DataLossError(f"a slice lists {count} values, but its shape needs {needed}")
    message.dtype = encode_dtype(like.dtype)
    message.ClearField("tensor_shape")
    encode_shape(like.shape, message.tensor_shape)
    return decode_tensor(message).array


def _nested_field(message: memoryview, path: tuple[int, ...]) -> memoryview:
    """Return the bytes of a field inside a serialised message, or none if it is not plainly there."""
    if not path:
        return message
    cursor = Cursor(message)
    while cursor.remaining:
        number, wire_type = divmod(cursor.varint(), 8)
        if wire_type not in (_VARINT, _SIZED):
            break
        size_or_value = cursor.varint()
        if wire_type == _SIZED:
            value = cursor.take(size_or_value)
            if number == path[0]:
                return _nested_field(value, path[1:])
    return message[:0]
