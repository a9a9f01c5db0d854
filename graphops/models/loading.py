"""`load`: from a path to a Model that is ready to run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from graphops.formats import meta_graph
from graphops.formats.checkpoints import Checkpoint, read_checkpoint
from graphops.formats.messages import Message
from graphops.formats.paths import AnyPath
from graphops.models.model import Model
from graphops.models.object_restoring import restore_by_object
from graphops.models.opening import open_model
from graphops.models.restoring import restore_by_name, run_at_start
from graphops.models.stored import StoredModel
from graphops.passes.precision import PrecisionName
from graphops.runtime.session import Session
from graphops.runtime.state.weights import as_weight
from ops_registry import FailedPreconditionError, Operation, Tensor

if TYPE_CHECKING:
    from graphops.models.stored_keras import StoredKeras


def load(
    path: str | os.PathLike[str],
    tags: Iterable[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    threads: int | None = None,
    *,
    precision: PrecisionName = "float32",
    keep_float32: Iterable[str] = (),
    custom_layers: Mapping[str, Callable[..., Any]] | None = None,
) -> Model:
    """Load a SavedModel, a Keras model, a MetaGraph or a GraphDef (frozen graph), with its variables and tables.

    A model without signatures gets "serving_default", from its placeholders and its unused outputs, unless it is a
    SavedModel of TensorFlow 2: that has its `functions`.

    Args:
        path: A SavedModel's folder, a `.pb`, `.pbtxt` or `.meta` file, a checkpoint's folder or prefix, one of Keras's
            files (`.h5`, `.keras` or JSON), TensorFlow.js's `model.json`, or a folder, a zip or a tar that holds one.
        tags: Chooses among a SavedModel's graphs. The default is its only one, or the one to serve.
        checkpoint: The variables' values, if they are not the model's own.
        device: Where it runs, such as "cpu" or "cuda", as for `Session`.
        threads: The number of CPU threads, as for `Session`.
        precision: "int16" or "int8" multiplies by weights in those integers, which is faster and less exact.
            "tf32" does the like on a GPU's tensor cores.
        keep_float32: The names of the nodes, or scopes of nodes, to which `precision` does not apply.
        custom_layers: For a Keras model, a function for each Lambda layer by its name, and for each custom class or
            activation. See `graphops.keras.KerasLayer`.
    """
    stored = open_model(path, tags, checkpoint, custom_layers)
    model = stored.unrestored(device, threads, precision=precision, keep_float32=keep_float32)
    restore(model.session, stored, checkpoint)
    return model


def restore(session: Session, stored: StoredModel | StoredKeras, checkpoint: str | os.PathLike[str] | None) -> None:
    """Give the session of an unrestored model its variables and tables."""
    if not isinstance(stored, StoredModel):
        stored.restore(session)
        return
    graph, meta = session.graph, stored.meta
    if checkpoint is not None:
        _restore(session, meta, read_checkpoint(checkpoint))
    elif _needs_checkpoint(session, meta) and (own := stored.open_checkpoint()) is not None:
        _restore(session, meta, own)
    if init_ops := [_node(session, name) for name in meta_graph.init_op_names(meta)]:
        run_at_start(session, init_ops, {graph[name].as_tensor(): value for name, value in stored.assets().items()})
    first = session.initializers.state
    first.update({name: as_weight(value) for name, value in first.values.items()})
    if stored.has_meta:
        _refuse_unrestored(session, meta_graph.local_variable_names(meta), stored.file)
        _mark_untrainable(session, meta_graph.untrainable_variables(meta))
    stored.close()


def _needs_checkpoint(session: Session, meta: Message) -> bool:
    """Only a saver, or TensorFlow 2's objects, tell how to restore tables."""
    objects = meta.object_graph_def.nodes
    if session.variables or any(node.saveable_objects for node in objects):
        return True
    return bool(meta.saver_def.restore_op_name and session.declarations.all())


def _restore(session: Session, meta: Message, checkpoint: Checkpoint) -> None:
    with checkpoint:
        if not meta.saver_def.restore_op_name:
            (restore_by_object if meta.object_graph_def.nodes else restore_by_name)(session, checkpoint)
            return
        filename = session.graph[meta.saver_def.filename_tensor_name].as_tensor()
        run_at_start(
            session,
            [_node(session, meta.saver_def.restore_op_name)],
            {filename: os.fsencode(str(checkpoint.path))},
            checkpoint,
        )


def _refuse_unrestored(session: Session, local: set[str], file: AnyPath) -> None:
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
