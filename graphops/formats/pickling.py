"""Pickling the messages that a graph holds. Their classes are in no module, where pickle would look for them."""

import copyreg
from collections.abc import Sequence
from typing import Any

from graphops.formats.messages import GraphDef, Message, message_class
from ops_registry import Operation
from ops_registry.core.registry import OP_TYPES


def _reduce(message: Message) -> tuple[Any, ...]:
    return _parse, (message.DESCRIPTOR.name, message.SerializeToString(), _users_ops(message))


def _parse(name: str, data: bytes, users_ops: Sequence[type[Operation]]) -> Message:
    """Rebuild a pickled message. `users_ops` is an argument so that unpickling defines those ops first."""
    return message_class(name).FromString(data)


def _users_ops(message: Message) -> list[type[Operation]]:
    if not isinstance(message, GraphDef):
        return []
    lists = [message.node, *(function.node_def for function in message.library.function)]
    named = {node.op for nodes in lists for node in nodes}
    return [OP_TYPES[name] for name in sorted(named & OP_TYPES.keys()) if not OP_TYPES[name].built_in]


for _name in ("GraphDef", "MetaGraphDef", "NodeDef", "SignatureDef", "TensorProto"):
    copyreg.pickle(message_class(_name), _reduce)
