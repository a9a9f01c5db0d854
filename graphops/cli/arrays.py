"""Arrays in .npy and .npz files. Nothing is ever pickled or unpickled."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from graphops.atomic import replacing
from graphops.debugging.differences import as_stored
from ops_registry import DataLossError, InvalidArgumentError
from ops_registry.core import Array, dtypes
from ops_registry.core.errors import not_found

_BAD_ARRAY = (ValueError, TypeError, SyntaxError, TokenError, EOFError, OverflowError, MemoryError)
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, RuntimeError)


def read_array(path: Path) -> Array:
    with _reading(path), path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


class Archive(Mapping[str, Array]):
    """The arrays of an .npz file, each read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _reading(path), zipfile.ZipFile(path) as archive:
            self._members = {member.removesuffix(".npy"): member for member in archive.namelist()}

    def __getitem__(self, name: str) -> Array:
        if name not in self._members:
            raise not_found(f"array in {self._path}", name, self._members)
        with _reading(self._path), zipfile.ZipFile(self._path) as archive, archive.open(self._members[name]) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_BAD_ARRAY, *_BAD_ARCHIVE) as error:
        raise DataLossError(f"{path} cannot be read as a {path.suffix} file: {error}") from None


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Write an .npz file. `np.savez` would take some names, such as "file", for its own parameters."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _storable(name, as_stored(array)), allow_pickle=False)


def _storable(name: str, array: Array) -> Array:
    """The format has no bfloat16, which float32 holds exactly, and its strings have a fixed width."""
    if not dtypes.is_in(array.dtype, dtypes.VALUES):
        kind = dtypes.name_of(array.dtype)
        raise InvalidArgumentError(f"{name} is a {kind}, which an .npz file cannot hold: name others with --fetch")
    if array.dtype == dtypes.string:
        if any(item.endswith(b"\0") for item in array.flat):
            raise DataLossError(f"{name} holds a string that ends in NUL, which an .npz file would drop")
        return array.astype(bytes)
    return array.astype(np.float32) if dtypes.name_of(array.dtype) == "bfloat16" else array
