"""Finding and reading the file that holds a model's graph, and writing a graph."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from graphops.atomic import replacing
from graphops.formats import meta_graph
from graphops.formats.checkpoints.table import is_table
from graphops.formats.decoding import decode_graph
from graphops.formats.encoding import encode_graph
from graphops.formats.messages import Message, message_class
from graphops.formats.protobuf_files import as_binary, as_text, read_message
from graphops.formats.versions import read_one_version
from ops_registry import DataLossError, Graph, InvalidArgumentError, NotFoundError

_TEXT_SUFFIXES = (".pbtxt", ".txt", ".textproto", ".txtpb")
_BESIDE_A_SAVED_MODEL = ("fingerprint.pb", "keras_metadata.pb")


def read_graph(path: str | os.PathLike[str], tags: Iterable[str] | None = None) -> Graph:
    """Read the graph of a GraphDef, a MetaGraph or a SavedModel, without the values of its variables.

    Args:
        path: A SavedModel's folder, a `.pb`, `.pbtxt` or `.meta` file, or a checkpoint's folder or prefix.
        tags: Chooses among a SavedModel's graphs. The default is its only one, or the one to serve.
    """
    file, message = read_one_version(Path(path), find_and_read)
    return graph_of(choose_meta_graph(message, tags, file), file)


def find_and_read(path: Path) -> tuple[Path, Message]:
    """Return the file with the graph that `path` names, and its message."""
    return (file := model_file(path)), read_model_file(file)


def graph_of(message: Message, file: Path) -> Graph:
    """Decode a GraphDef or a MetaGraphDef."""
    if isinstance(message, message_class("MetaGraphDef")):
        return decode_graph(message.graph_def, str(file), meta_graph.interface(message))
    return decode_graph(message, str(file))


def write_graph(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Write `graph` to `path` as a GraphDef, in text if it ends in `.pbtxt`. A failed write leaves the old file."""
    if not isinstance(graph, Graph):
        raise InvalidArgumentError(f"write_graph takes a Graph and then a path, not {graph!r}")
    write_model_file(encode_graph(graph), Path(path))


def write_model_file(message: Message, file: Path) -> None:
    data = (as_text if file.suffix.lower() in _TEXT_SUFFIXES else as_binary)(message)
    with replacing(file) as stream:
        stream.write(data)


def model_file(path: Path) -> Path:
    """Return the file with the graph, given it, a SavedModel's folder, or a checkpoint's folder or prefix."""
    if not path.is_dir():
        beside = path.with_name(f"{path.name}.meta")
        return beside if beside.is_file() else path
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if (path / name).is_file():
            return path / name
    candidates = sorted([*path.glob("*.meta"), *path.glob("*.pb"), *path.glob("*/saved_model.pb")])
    if len(candidates) == 1:
        return candidates[0]
    # A text file is never taken unasked: it may be a label map, or a training run's graph without its weights.
    if listed := ", ".join(str(file.relative_to(path)) for file in candidates or sorted(path.glob("*.pbtxt"))):
        raise NotFoundError(f"the folder {path} has no saved_model.pb; name one of {listed}")
    raise NotFoundError(f"the folder {path} has no saved_model.pb, nor another .pb or .meta file")


def read_model_file(file: Path) -> Message:
    """Return a GraphDef, a MetaGraphDef or a SavedModel. The file's name only says which to try first."""
    if is_table(file) or ".data-" in file.suffix or (not file.exists() and Path(f"{file}.index").is_file()):
        raise DataLossError(f"{file} is a checkpoint, which has no graph: name the model, with this as its checkpoint")
    if file.name in _BESIDE_A_SAVED_MODEL:
        raise DataLossError(f"{file} has no graph: name the SavedModel's folder")
    kinds = {
        "GraphDef": _is_graph,
        "MetaGraphDef": lambda meta: _is_graph(meta.graph_def),
        "SavedModel": lambda model: (
            bool(model.meta_graphs) and all(_is_graph(meta.graph_def) for meta in model.meta_graphs)
        ),
    }
    likeliest = (
        "SavedModel" if file.stem == "saved_model" else "MetaGraphDef" if ".meta" in file.suffixes else "GraphDef"
    )
    return read_message(file, {likeliest: kinds[likeliest]} | kinds)


def choose_meta_graph(message: Message, tags: Iterable[str] | None, file: Path) -> Message:
    """Return a SavedModel's MetaGraph with these tags: by default its only one, or the one to serve."""
    if not isinstance(message, message_class("SavedModel")):
        if tags is not None:
            raise InvalidArgumentError(f"{file} is not a SavedModel, so it has no tags")
        return message
    if tags is None and len(message.meta_graphs) == 1:
        return message.meta_graphs[0]
    wanted = {"serve"} if tags is None else {tags} if isinstance(tags, str) else set(tags)
    for meta in message.meta_graphs:
        if set(meta.meta_info_def.tags) == wanted:
            return meta
    offered = " and ".join(str(sorted(meta.meta_info_def.tags)) for meta in message.meta_graphs)
    raise NotFoundError(f"{file} has no graph with the tags {sorted(wanted)}; it has {offered}")


def _is_graph(message: Message) -> bool:
    if not message.node:
        return bool(message.versions.producer)
    return all(node.name and node.op for node in message.node)
