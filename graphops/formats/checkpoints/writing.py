"""Writing a V2 bundle with one shard."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from graphops.atomic import replacing
from graphops.formats.checkpoints.bundle import VERSION, Entry, Header, encode_elements, index_path, shard_path
from graphops.formats.checkpoints.table import write_table
from graphops.formats.tensors import encode_dtype, encode_shape
from ops_registry.core import Array
from ops_registry.core.arrays import as_array
from ops_registry.core.errors import InvalidArgumentError


def write_checkpoint(prefix: Path, tensors: Mapping[str, Array]) -> None:
    """Write `tensors`, taking one at a time, and flush them to disk.

    Each of the two files is replaced in one step, but the pair is not.
    """
    records = {b"": Header(num_shards=1, version={"producer": VERSION}).SerializeToString()}
    with replacing(index_path(prefix)) as index, replacing(shard_path(prefix, 0, 1)) as shard:
        for name in sorted(tensors):
            if not name or name.startswith("\0"):  # Those keys are the header's and the slices'.
                raise InvalidArgumentError(f"a tensor in a checkpoint cannot be called {name!r}")
            records[name.encode(errors="surrogateescape")] = _append(shard, as_array(tensors[name]))
        write_table(index, records)


def _append(shard: BinaryIO, array: Array) -> bytes:
    """Write the elements of a row-major array, and return its entry for the index."""
    parts, crc = encode_elements(array)
    entry = Entry(dtype=encode_dtype(array.dtype), offset=shard.tell(), size=sum(map(len, parts)), crc32c=crc)
    encode_shape(array.shape, entry.shape)
    shard.writelines(parts)
    return bytes(entry.SerializeToString())
