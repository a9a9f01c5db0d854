"""The message classes of `schema/*.proto`, which `make schema` compiles to a descriptor set.

They live in a pool of their own, so that graphops and TensorFlow can share a process.
"""

from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any

_pool = descriptor_pool.DescriptorPool()
_descriptors = Path(__file__).with_name("schema") / "descriptors.binpb"
for _file in descriptor_pb2.FileDescriptorSet.FromString(_descriptors.read_bytes()).file:
    _pool.Add(_file)

GraphDef: Any = message_factory.GetMessageClass(_pool.FindMessageTypeByName("tensorflow.GraphDef"))
DataType = _pool.FindEnumTypeByName("tensorflow.DataType")
