"""Our messages, and all that they reach, have TensorFlow's fields."""

import pytest
from google.protobuf import descriptor_pool

from graphops.formats.messages import message_class

pytestmark = pytest.mark.oracle

ROOTS = [
    "SavedModel",
    "VariableDef",
    "TrackableObjectGraph",
    "BundleHeaderProto",
    "BundleEntryProto",
    "SavedTensorSlices",
    "CheckpointState",
]


def describe(field):
    enum = field.enum_type and {value.name: value.number for value in field.enum_type.values}
    message = field.message_type and field.message_type.full_name
    oneof = field.containing_oneof and field.containing_oneof.name
    return field.number, field.type, field.is_repeated, oneof, enum, message


def reachable_fields(message, found):
    if message.full_name not in found:
        found[message.full_name] = {field.name: describe(field) for field in message.fields}
        for field in message.fields:
            if field.message_type:
                reachable_fields(field.message_type, found)
    return found


@pytest.mark.parametrize("name", ROOTS)
def test_our_messages_have_tensorflows_fields(tf, name):
    from tensorflow.core.protobuf import tensor_bundle_pb2  # noqa: F401
    from tensorflow.core.util import saved_tensor_slice_pb2  # noqa: F401

    theirs = descriptor_pool.Default().FindMessageTypeByName(f"tensorflow.{name}")
    assert reachable_fields(message_class(name).DESCRIPTOR, {}) == reachable_fields(theirs, {})
