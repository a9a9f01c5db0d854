"""A node's attrs as a NodeDef holds them."""

from dataclasses import MISSING
from typing import Any

from graphops.formats import tensors
from graphops.formats.messages import Message
from ops_registry.core import InvalidArgumentError, Operation
from ops_registry.core.attrs import checked_attr
from ops_registry.core.schema import Schema

_FIELDS = {"bool": "b", "int": "i", "float": "f", "string": "s", "type": "type", "shape": "shape", "tensor": "tensor"}
_DECODERS: dict[str, Any] = {
    "type": tensors.decode_dtype,
    "shape": tensors.decode_shape,
    "tensor": tensors.decode_tensor,
}
_OWN_FLAGS = ("_trainable",)  # TensorFlow ignores an attr whose name starts with an underscore.


def decode_attrs(schema: Schema, node: Message) -> dict[str, Any]:
    """Return the attrs that `schema` knows, with defaults for those that the file leaves out."""
    attrs: dict[str, Any] = {}
    for field in schema.attrs:
        given = field.wire in node.attr or field.default is MISSING
        attrs[field.name] = checked_attr(field, _decode(node, field.wire, field.kind) if given else field.default)
    for name, kind in _derived_attrs(schema).items():
        if name in node.attr or kind != "type":
            attrs[name] = _decode(node, name, kind)
    return attrs | {name: _decode(node, name, "bool") for name in _OWN_FLAGS if name in node.attr}


def encode_attrs(op: Operation, node: Message) -> None:
    for field in op.schema.attrs:
        _encode(op.attrs[field.name], field.kind, node.attr[field.wire])
    for name, kind in (_derived_attrs(op.schema) | dict.fromkeys(_OWN_FLAGS, "bool")).items():
        if name in op.attrs:
            _encode(op.attrs[name], kind, node.attr[name])


def _derived_attrs(schema: Schema) -> dict[str, str]:
    """Return the kind of each attr that a builder takes from the inputs."""
    return dict.fromkeys(schema.type_variables, "type") | {port.count: "int" for port in schema.inputs if port.count}


def _element_kind(kind: str) -> str:
    return kind.removeprefix("list(").removesuffix(")")


def _decode(node: Message, name: str, kind: str) -> Any:
    if name not in node.attr:  # Reading a missing key would add it.
        raise InvalidArgumentError(f"the attr {name} is missing")
    message, element = node.attr[name], _element_kind(kind)
    decode = _DECODERS.get(element, lambda value: value)
    held = message.WhichOneof("value")
    if element != kind and held in ("list", None):
        return [decode(item) for item in getattr(message.list, _FIELDS[element])]
    if held != _FIELDS.get(kind):
        raise InvalidArgumentError(f"the attr {name} must be of type {kind}")
    return decode(getattr(message, held))


def _encode(value: Any, kind: str, message: Message) -> None:
    element = _element_kind(kind)
    if element != kind:
        message.list.SetInParent()
        getattr(message.list, _FIELDS[element]).extend(_scalar(item, element) for item in value)
    elif kind == "shape":
        tensors.encode_shape(value, message.shape)
    elif kind == "tensor":
        tensors.encode_tensor(value, message.tensor)
    else:
        setattr(message, _FIELDS[kind], _scalar(value, kind))


def _scalar(value: Any, kind: str) -> Any:
    if kind == "string":
        return value.encode(errors="surrogateescape")
    return tensors.encode_dtype(value) if kind == "type" else value
