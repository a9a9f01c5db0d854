"""Reading and writing GraphDef files, binary or text."""

import os
from contextlib import suppress
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError, EncodeError

from graphops.atomic import replacing
from graphops.formats.decoding import decode_graph
from graphops.formats.encoding import encode_graph
from graphops.formats.messages import GraphDef, Message
from ops_registry import DataLossError, Graph, NotFoundError, ResourceExhaustedError, UnimplementedError

_TEXT_SUFFIXES = (".pbtxt", ".txt", ".textproto", ".txtpb")
_MAX_BYTES = 2**31 - 1  # protobuf's limit


def read_graph(path: str | os.PathLike[str]) -> Graph:
    """Read a GraphDef. The contents tell binary from text, since text is often saved as `.pb`."""
    file = Path(path)
    if not file.exists():
        raise NotFoundError(f"there is no file {file}")
    if file.is_dir() or file.stem == "saved_model" or file.suffix == ".meta":
        raise UnimplementedError(f"{file} is a folder, a SavedModel or a MetaGraph; graphops reads GraphDef files")
    if file.stat().st_size > _MAX_BYTES:
        raise DataLossError(f"{file} is not a GraphDef: it is larger than 2 GiB")
    return decode_graph(_parse(file.read_bytes(), file), str(file))


def write_graph(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Write a GraphDef, as text if the name ends in `.pbtxt`. A failed write leaves the old file."""
    file, message = Path(path), encode_graph(graph)
    data = _as_binary(message)
    if file.suffix.lower() in _TEXT_SUFFIXES:
        message.DiscardUnknownFields()
        if message.ByteSize() < len(data):
            raise DataLossError("the graph has fields from a newer TensorFlow that only a binary file can keep")
        data = text_format.MessageToBytes(message)
    with replacing(file) as stream:
        stream.write(data)


def _as_binary(message: Message) -> bytes:
    with suppress(EncodeError):
        data: bytes = message.SerializeToString(deterministic=True)
        if len(data) <= _MAX_BYTES:
            return data
    raise ResourceExhaustedError("the graph is larger than the 2 GiB that a GraphDef can hold")


def _parse(data: bytes, file: Path) -> Message:
    with suppress(DecodeError):
        if _is_graph(message := GraphDef.FromString(data)):
            return message
    try:
        message = text_format.Parse(data.decode("utf-8-sig"), GraphDef())
    except UnicodeDecodeError:
        raise DataLossError(f"{file} is not a GraphDef, or it is cut short or damaged") from None
    except (text_format.ParseError, RecursionError) as error:
        raise DataLossError(f"{file} is neither a binary nor a text GraphDef: {str(error)[:200]!r}") from None
    if not _is_graph(message):
        raise DataLossError(f"{file} is not a GraphDef: it holds no nodes")
    return message


def _is_graph(message: Message) -> bool:
    """Almost any bytes parse as some message, so look for what only a graph has."""
    if not message.node:
        return bool(message.versions.producer)
    return all(node.name and node.op for node in message.node)
