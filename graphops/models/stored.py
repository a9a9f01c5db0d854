"""A model as its files describe it, before anything is restored or run."""

import os
from collections.abc import Iterable
from pathlib import Path

from graphops.formats import meta_graph
from graphops.formats.checkpoints import find_checkpoint
from graphops.formats.decoding import decode_graph
from graphops.formats.graph_files import choose_meta_graph, graph_def_of, model_file, read_model_file
from graphops.formats.messages import Message, message_class
from graphops.formats.tensors import decode_tensor
from graphops.models.guessing import likely_inputs, likely_outputs
from graphops.models.model import DEFAULT_SIGNATURE, Model, Signature, Signatures
from graphops.runtime.session import Session
from ops_registry import Graph, Operation, Tensor


class StoredModel:
    """The graph in the `file` that `path` names. For a bare GraphDef, `meta` is an empty MetaGraphDef."""

    def __init__(self, path: str | os.PathLike[str], tags: Iterable[str] | None = None) -> None:
        self.file = model_file(Path(path))
        message = read_model_file(self.file)
        self._chosen = choose_meta_graph(message, tags, self.file)
        self.is_saved_model = self._chosen is not message
        self.has_meta = isinstance(self._chosen, message_class("MetaGraphDef"))
        self.meta = self._chosen if self.has_meta else message_class("MetaGraphDef")()

    def own_checkpoint(self) -> Path | None:
        if not self.is_saved_model:
            return find_checkpoint(self.file) if self.has_meta else None
        variables = self.file.parent / "variables"
        return variables if any(variables.glob("variables*")) else None

    def assets(self) -> dict[str, bytes]:
        """Return the path for each tensor that stands for an asset's."""
        files = meta_graph.asset_files(self.meta)
        return {name: os.fsencode(self.file.parent / "assets" / asset) for name, asset in files.items()}

    def unrestored(self, device: str = "cpu", threads: int | None = None) -> Model:
        """Return the model with none of its trained values, which is enough to describe it."""
        graph = decode_graph(graph_def_of(self._chosen), str(self.file))
        session = Session(graph, device, threads, assets=self.file.parent / "assets")
        signatures = {name: _signature(session, found) for name, found in meta_graph.signatures(self.meta).items()}
        signatures = signatures or {DEFAULT_SIGNATURE: Signature(session, likely_inputs(graph), likely_outputs(graph))}
        return Model(graph, session, Signatures(signatures))


def _signature(session: Session, definition: Message) -> Signature:
    graph, names = session.graph, meta_graph.tensor_names
    inputs = {key: _resolved(graph, name).as_tensor() for key, name in names(definition.inputs).items()}
    outputs = {key: _resolved(graph, name) for key, name in names(definition.outputs).items()}
    defaults = {key: decode_tensor(tensor).array for key, tensor in definition.defaults.items() if key in inputs}
    return Signature(session, inputs, outputs, defaults)


def _resolved(graph: Graph, name: str) -> Tensor | Operation:
    found: Tensor | Operation = graph[name]
    return found.output_tensors[0] if isinstance(found, Operation) and found.output_tensors else found
