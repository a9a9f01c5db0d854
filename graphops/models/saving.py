"""`save`: a SavedModel that graphops and TensorFlow both load."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from graphops.atomic import replacing, replacing_folder
from graphops.formats import meta_graph
from graphops.formats.checkpoints import write_checkpoint
from graphops.formats.encoding import encode_graph
from graphops.formats.messages import Message, message_class
from graphops.formats.protobuf_files import as_binary
from graphops.formats.tensors import encode_tensor
from graphops.models.extracting import empty_like, extract
from graphops.models.guessing import likely_inputs, likely_outputs
from graphops.models.model import DEFAULT_SIGNATURE, Signature
from graphops.runtime.requests import resolve
from graphops.runtime.session import Session
from ops_registry import FailedPreconditionError, Graph, InvalidArgumentError, Operation, Tensor, constant, ops
from ops_registry.checkpointing import RestoreV2, SaveV2
from ops_registry.core import Array, dtypes
from ops_registry.core.arrays import as_array
from ops_registry.core.function import Region
from ops_registry.core.literal import Literal
from ops_registry.core.scope import Scope, entered
from ops_registry.variables import VariableOp

Ports: TypeAlias = tuple[Mapping[str, Any], Mapping[str, Any]]

# What a SavedModel consists of. Whatever else the user keeps in its folder stays.
_GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")
_PARTS = (*_GRAPH_FILES, "fingerprint.pb", "keras_metadata.pb", "variables")


def save(
    session: Session, path: str | os.PathLike[str], signatures: Mapping[str, Signature | Ports] | None = None
) -> None:
    """Write a SavedModel with today's values of the variables and tables.

    `signatures` gives the inputs and the outputs of each, by name, and only what they need is saved.
    Without it the whole graph is saved, so that training can go on. A save that is interrupted
    leaves the previous one whole.
    """
    folder, source = Path(path), session.graph
    _check_replaceable(folder)
    given = {DEFAULT_SIGNATURE: (likely_inputs(source), likely_outputs(source))} if signatures is None else signatures
    resolved = {name: _resolved(session, name, signature) for name, signature in given.items()}
    regions = [Region.of((), (), list(source))] if signatures is None else list(map(_region, resolved.values()))
    graph = empty_like(source)
    copies = extract(graph, [*regions, _named_reads(regions)])

    state = session.state.draft()
    handles = {op.variable_name: op for op in reversed(copies) if isinstance(op, VariableOp)}
    values = {copies[op]: np.asarray(state.value(session.declarations.of(op))) for op in handles.values()}
    variables = {op: value for op, value in values.items() if value.dtype != dtypes.variant}

    model = message_class("SavedModel")(saved_model_schema_version=1)
    meta = model.meta_graphs.add()
    meta.meta_info_def.tags.append("serve")
    for name, signature in resolved.items():
        _describe(signature, copies, meta.signature_def[name])
    with entered(Scope(graph)):
        _add_saver(graph, list(variables), meta)
        _add_table_imports(graph, {op: value for op, value in values.items() if op not in variables}, meta)
    encode_graph(graph, meta.graph_def)

    with replacing_folder(folder, _PARTS) as draft:
        with replacing(draft / "saved_model.pb") as file:
            file.write(as_binary(model))
        if variables:
            (draft / "variables").mkdir()
            write_checkpoint(
                draft / "variables/variables", {op.variable_name: value for op, value in variables.items()}
            )


def _check_replaceable(folder: Path) -> None:
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and not any((folder / name).is_file() for name in _GRAPH_FILES):
        raise FailedPreconditionError(f"{folder} exists and is not a SavedModel, so it is not replaced")


def _resolved(session: Session, name: str, signature: Signature | Ports) -> Signature:
    """Return a signature on the tensors of `session`. An output may also be an op that gives nothing."""
    sides = (signature.inputs, signature.outputs) if isinstance(signature, Signature) else signature
    if not isinstance(sides, tuple | list) or len(sides) != 2 or not all(isinstance(side, Mapping) for side in sides):
        raise InvalidArgumentError(f"the signature {name!r} must be a pair of dicts: its inputs and its outputs")
    if not all(isinstance(key, str) for key in (name, *sides[0], *sides[1])):
        raise InvalidArgumentError(f"the signature {name!r}, its inputs and its outputs must be named by strings")
    inputs, outputs = ({key: resolve(session.graph, item) for key, item in side.items()} for side in sides)
    return Signature(
        session,
        {key: item.as_tensor() for key, item in inputs.items()},
        {key: item if _gives_nothing(item) else item.as_tensor() for key, item in outputs.items()},
        signature.defaults if isinstance(signature, Signature) else {},
    )


def _gives_nothing(item: Tensor | Operation) -> bool:
    return isinstance(item, Operation) and not item.output_tensors


def _region(signature: Signature) -> Region:
    outputs = signature.outputs.values()
    tensors, targets = [x for x in outputs if isinstance(x, Tensor)], [x for x in outputs if isinstance(x, Operation)]
    return Region.of(signature.inputs.values(), tensors, targets)


def _named_reads(regions: Sequence[Region]) -> Region:
    """Return the nodes that `graphops.variable` gave for the regions' variables, so that they can still be fetched."""
    handles = [op for region in regions for op in region.operations() if isinstance(op, ops.VarHandleOp)]
    reads = [op for handle in handles for op in handle.as_tensor().consumers if op.name == handle.variable_name]
    return Region.of((), (), [op for op in reads if isinstance(op, ops.ReadVariableOp) and not op.control_inputs])


def _describe(signature: Signature, copies: Mapping[Any, Any], definition: Message) -> None:
    definition.method_name = "tensorflow/serving/predict"
    meta_graph.describe({key: copies[tensor] for key, tensor in signature.inputs.items()}, definition.inputs)
    meta_graph.describe({key: copies[item] for key, item in signature.outputs.items()}, definition.outputs)
    for key, array in signature.defaults.items():
        encode_tensor(Literal.of(as_array(array, signature.inputs[key].dtype)), definition.defaults[key])


def _add_saver(graph: Graph, variables: Sequence[VariableOp], meta: Message) -> None:
    """Add the nodes by which TensorFlow restores and saves the variables, and list them where it looks."""
    if not variables:
        return
    with graph.name_scope("save"):
        filename = ops.PlaceholderWithDefault(constant("model"), shape=(), name="filename")
        names, whole = [op.variable_name for op in variables], [""] * len(variables)
        stored = RestoreV2(filename, names, whole, dtypes=[op.content.dtype for op in variables]).tensors
        restores = [op.assignment(tensor) for op, tensor in zip(variables, stored, strict=True)]
        reads = [
            ops.ReadVariableOp(op, dtype=op.dtype) if isinstance(op, ops.VarHandleOp) else ops.Identity(op)
            for op in variables
        ]
        with graph.control_dependencies([SaveV2(filename, names, whole, reads)]):
            saved = ops.Identity(filename, name="saved").output
        with graph.control_dependencies(restores):
            restore = ops.NoOp(name="restore_all")
    saver = meta.saver_def
    saver.filename_tensor_name, saver.save_tensor_name = filename.output.name, saved.name
    saver.restore_op_name = restore.name
    saver.version = saver.V2
    for op, read, assignment in zip(variables, reads, restores, strict=True):
        entry = message_class("VariableDef")(
            variable_name=op.as_tensor().name,
            initializer_name=assignment.name,
            snapshot_name=read.as_tensor().name,
            is_resource=isinstance(op, ops.VarHandleOp),
            trainable=op.trainable,
        )
        for key in ("variables", "trainable_variables") if op.trainable else ("variables",):
            meta.collection_def[key].bytes_list.value.append(entry.SerializeToString())


def _add_table_imports(graph: Graph, tables: Mapping[VariableOp, Array], meta: Message) -> None:
    """Tables go into the graph as constants, so the model needs no asset files."""
    if tables:
        with (
            graph.name_scope("tables"),
            graph.control_dependencies([op.assignment(value) for op, value in tables.items()]),
        ):
            meta.collection_def["saved_model_main_op"].node_list.value.append(ops.NoOp(name="init").name)
