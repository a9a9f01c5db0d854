"""Recognising other formats by their magic bytes, so that an error can say what a file really is."""

import re
from pathlib import Path

from ops_registry import DataLossError
from ops_registry.core.assets import refuse_lfs_pointer

_HEAD_BYTES = 1024
_CONVERT = "convert it to a SavedModel, or use the one that it was made from"
_EXPORT = "Keras's `model.export(folder)` writes a SavedModel"

_KINDS = {  # by how they start
    rb"\Z": "empty",
    rb"\0{64}": "filled with zeros, as an unfinished download may be",
    rb".{4}TFL3": f"a TFLite model: {_CONVERT}",
    rb"\x08[\x02-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]": f"an ONNX model: {_CONVERT}",
    rb"\x89HDF\r\n": f"an HDF5 file, as Keras saves: {_EXPORT}",
    rb"PK\x03\x04.{26}(metadata|config)\.json": f"a Keras archive: {_EXPORT}",
    rb"PK\x03\x04.{26}[^/]*/data\.pkl|\x80[\x02-\x05]": "a pickle, as PyTorch saves",
    rb"PK\x03\x04.{26}[ -~]*\.npy|\x93NUMPY": "a file of NumPy arrays",
    rb"PK\x03\x04|\x1f\x8b|BZh\d|\xfd7zXZ|.{257}ustar": "an archive or a compressed file: unpack it first",
    rb'.{4}\0{4}\{"': "a safetensors file, which has weights but no graph",
    rb"(?i:\s*<(!doctype html|html|\?xml))": "a web page, as a failed download leaves",
    rb'\s*\{\s*"': "JSON, as Keras and TensorFlow.js save",
}


def refuse_foreign(file: Path) -> None:
    """Raise an error that says what a file is, if its first bytes tell."""
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    refuse_lfs_pointer(file, head)
    for pattern, kind in _KINDS.items():
        if re.match(pattern, head, re.DOTALL):
            raise DataLossError(f"{file} is {kind}") from None
