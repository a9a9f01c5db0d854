"""What a MetaGraphDef says about its graph: signatures, assets, and how to start it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from google.protobuf.message import DecodeError

from graphops.formats.messages import Message, message_class
from graphops.formats.tensors import encode_dtype, encode_shape
from ops_registry import Operation, Tensor
from ops_registry.core import dtypes

INIT_SIGNATURE = "__saved_model_init_op"
_TRAIN_SIGNATURE = "__saved_model_train_op"


def signatures(meta: Message) -> dict[str, Message]:
    """Return the SignatureDefs that are meant to be called."""
    return {
        name: meta.signature_def[name]
        for name in sorted(meta.signature_def.keys() - {INIT_SIGNATURE, _TRAIN_SIGNATURE})
    }


def tensor_names(infos: Mapping[str, Message]) -> dict[str, str]:
    """Return the tensor for each key of a signature. A sparse or ragged one has a key for each of its parts."""
    names: dict[str, str] = {}
    for key, info in sorted(infos.items()):
        if info.HasField("coo_sparse"):
            parts = ("indices", "values", "dense_shape")
            names |= {f"{key}/{part}": getattr(info.coo_sparse, f"{part}_tensor_name") for part in parts}
        elif info.HasField("composite_tensor"):
            names |= tensor_names({f"{key}/{n}": part for n, part in enumerate(info.composite_tensor.components)})
        else:
            names[key] = info.name
    return names


def describe(items: Mapping[str, Tensor | Operation], infos: Message) -> None:
    """Fill one side of a SignatureDef. An op that gives nothing, or an unknown op's output, has only a name."""
    for key, item in items.items():
        infos[key].name = item.name
        if isinstance(item, Tensor) and item.dtype != dtypes.unknown:
            infos[key].dtype = encode_dtype(item.dtype)
            encode_shape(item.shape, infos[key].tensor_shape)


def init_op_names(meta: Message) -> list[str]:
    """Return the nodes to run once the variables are restored."""
    if INIT_SIGNATURE in meta.signature_def:
        return list(tensor_names(meta.signature_def[INIT_SIGNATURE].outputs).values())
    collections = (_collection(meta, key).node_list.value for key in ("saved_model_main_op", "legacy_init_op"))
    return next((list(names) for names in collections if names), [])


def asset_files(meta: Message) -> dict[str, str]:
    """Return the file name for each tensor that stands for an asset's path."""
    listed = (item.value for item in _collection(meta, "saved_model_assets").any_list.value)
    return {asset.tensor_info.name: asset.filename for asset in meta.asset_file_def or _parsed("AssetFileDef", listed)}


def local_variable_names(meta: Message) -> set[str]:
    """Return the tensors of the variables that are not meant to be in a checkpoint."""
    return {
        item.variable_name for item in _parsed("VariableDef", _collection(meta, "local_variables").bytes_list.value)
    }


def untrainable_variables(meta: Message) -> set[str]:
    """Return the variables that training must leave alone: TensorFlow 2 gives their names, and 1 their tensors'."""
    saved = (node.variable for node in meta.object_graph_def.nodes if node.HasField("variable"))
    listed, trainable = (
        {item.variable_name for item in _parsed("VariableDef", _collection(meta, key).bytes_list.value)}
        for key in ("variables", "trainable_variables")
    )
    return {item.name for item in saved if not item.trainable} | (listed - trainable) | local_variable_names(meta)


def _collection(meta: Message, key: str) -> Message:
    return meta.collection_def.get(key) or message_class("CollectionDef")()


def _parsed(kind: str, items: Iterable[bytes]) -> list[Message]:
    """A collection can hold anything; what is not of this kind is not ours to use."""
    messages = []
    for item in items:
        with suppress(DecodeError):
            messages.append(message_class(kind).FromString(item))
    return messages
