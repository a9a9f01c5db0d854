"""Arrays in .npy and .npz files. Nothing is ever pickled or unpickled."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError

import numpy as np

from graphops.atomic import replacing
from ops_registry import DataLossError, InvalidArgumentError
from ops_registry.core import Array, dtypes


def read_array(path: Path) -> Array:
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, TypeError, SyntaxError, TokenError, EOFError, OverflowError, MemoryError) as error:
            raise DataLossError(f"{path} cannot be read as a .npy file: {error}") from None


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Write an .npz file. `np.savez` would take some names, such as "file", for its own parameters."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _storable(name, array), allow_pickle=False)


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
