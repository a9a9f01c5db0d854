"""The ops by which a model's graph describes its checkpoint.

They never run, so a model cannot read or write files through them: the loader puts the tensors of the
checkpoint that the user chose in their place, and the saver writes them for TensorFlow's sake.
"""

from dataclasses import KW_ONLY

from ops_registry.core import (
    DTypeAttr,
    DTypesAttr,
    Input,
    Inputs,
    Operation,
    TypeList,
    attr,
    dtypes,
    output,
    outputs,
    port,
)


class CheckpointOp(Operation, registered=False):
    structural = True
    stateful = True


class RestoreV2(CheckpointOp):
    """The named tensors of a checkpoint, each whole or a slice of it."""

    prefix: Input = port(dtypes.string)
    tensor_names: Input = port(dtypes.string)
    shape_and_slices: Input = port(dtypes.string)
    _: KW_ONLY
    dtypes: DTypesAttr = attr()
    tensors = outputs(TypeList("dtypes"))


class Restore(CheckpointOp):
    """One tensor of a V1 checkpoint."""

    file_pattern: Input = port(dtypes.string)
    tensor_name: Input = port(dtypes.string)
    _: KW_ONLY
    dt: DTypeAttr = attr()
    preferred_shard: int = -1
    tensor = output("dt")


class RestoreSlice(Restore):
    """One tensor of a V1 checkpoint, or a slice of it."""

    shape_and_slice: Input = port(dtypes.string)


class SaveV2(CheckpointOp):
    """Writes a checkpoint."""

    prefix: Input = port(dtypes.string)
    tensor_names: Input = port(dtypes.string)
    shape_and_slices: Input = port(dtypes.string)
    tensors: Inputs = port(TypeList("dtypes"))
