"""`load`: from a path to a Model that is ready to run."""

import os
from collections.abc import Iterable
from pathlib import Path

from graphops.formats import meta_graph
from graphops.formats.checkpoints import find_checkpoint, read_checkpoint
from graphops.formats.decoding import decode_graph
from graphops.formats.graph_files import choose_meta_graph, graph_def_of, model_file, read_model_file
from graphops.formats.messages import Message, message_class
from graphops.formats.tensors import decode_tensor
from graphops.models.model import DEFAULT_SIGNATURE, Model, Signature, Signatures, likely_inputs, likely_outputs
from graphops.models.restoring import restore_by_name, run_at_start
from graphops.runtime.session import Session
from ops_registry import FailedPreconditionError, Operation, Tensor
from ops_registry.core.assets import check_inside


def load(
    path: str | os.PathLike[str],
    tags: Iterable[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    threads: int | None = None,
) -> Model:
    """Open a SavedModel, a MetaGraph or a GraphDef, restore its variables and initialise its tables.

    `tags` chooses among a SavedModel's graphs. `checkpoint` names the variables' values, if they are
    not the model's own. A model without signatures gets "serving_default", from its placeholders
    and its unused outputs.
    """
    file = model_file(Path(path))
    message = read_model_file(file)
    chosen = choose_meta_graph(message, tags, file)
    graph = decode_graph(graph_def_of(chosen), str(file))
    session = Session(graph, device, threads, assets=file.parent / "assets")
    has_meta = isinstance(chosen, message_class("MetaGraphDef"))
    meta = chosen if has_meta else message_class("MetaGraphDef")()

    if checkpoint is not None:
        _restore(session, meta, Path(checkpoint), None)
    elif has_meta and session.declarations.all() and (own := _own_checkpoint(file, chosen is not message)):
        _restore(session, meta, own, file)
    assets = {name: os.fsencode(file.parent / "assets" / asset) for name, asset in meta_graph.asset_files(meta).items()}
    if init_ops := [_node(session, name) for name in meta_graph.init_op_names(meta)]:
        run_at_start(session, init_ops, {graph[name].as_tensor(): value for name, value in assets.items()})
    if has_meta:
        _refuse_unrestored(session, meta_graph.local_variable_names(meta), file)
        _mark_untrainable(session, meta_graph.untrainable_variables(meta))

    signatures = {name: _signature(session, definition) for name, definition in meta_graph.signatures(meta).items()}
    signatures = signatures or {DEFAULT_SIGNATURE: Signature(session, likely_inputs(graph), likely_outputs(graph))}
    return Model(graph, session, Signatures(signatures))


def _own_checkpoint(file: Path, is_saved_model: bool) -> Path | None:
    if not is_saved_model:
        return find_checkpoint(file)
    variables = file.parent / "variables"
    return variables if any(variables.glob("variables*")) else None


def _restore(session: Session, meta: Message, path: Path, owner: Path | None) -> None:
    """A checkpoint that the user did not name must lie with the file `owner`."""
    with read_checkpoint(path) as checkpoint:
        if owner:
            for file in checkpoint.files:
                check_inside(file, owner.parent.resolve(), [owner])
        if not meta.saver_def.restore_op_name:
            restore_by_name(session, checkpoint)
            return
        filename = session.graph[meta.saver_def.filename_tensor_name].as_tensor()
        run_at_start(
            session, [_node(session, meta.saver_def.restore_op_name)], {filename: os.fsencode(path)}, checkpoint
        )


def _refuse_unrestored(session: Session, local: set[str], file: Path) -> None:
    """A trained model must not quietly fall back on the random values that it started from."""
    initializers = session.initializers
    for name, handle in session.variables.handles().items():
        if name not in initializers.state.values and handle.as_tensor().name not in local:
            problem = FailedPreconditionError(
                f"no checkpoint of {file} gave {name!r} its value: name one with `checkpoint`"
            )
            initializers.refusals.setdefault(name, problem)


def _mark_untrainable(session: Session, names: set[str]) -> None:
    for name, handle in session.variables.handles().items():
        if not names.isdisjoint((name, handle.as_tensor().name)):
            handle.attrs["_trainable"] = False


def _node(session: Session, name: str) -> Operation:
    found: Operation | Tensor = session.graph[name]
    return found.op if isinstance(found, Tensor) else found


def _signature(session: Session, definition: Message) -> Signature:
    def resolved(name: str) -> Tensor | Operation:
        found: Tensor | Operation = session.graph[name]
        return found.output_tensors[0] if isinstance(found, Operation) and found.output_tensors else found

    inputs = {key: resolved(name).as_tensor() for key, name in meta_graph.tensor_names(definition.inputs).items()}
    outputs = {key: resolved(name) for key, name in meta_graph.tensor_names(definition.outputs).items()}
    defaults = {key: decode_tensor(tensor).array for key, tensor in definition.defaults.items() if key in inputs}
    return Signature(session, inputs, outputs, defaults)
