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
    """Base of the save and restore ops, which only the loader and the saver interpret."""

    structural = True
    stateful = True


class RestoreV2(CheckpointOp):
    """Restore of the named tensors from a checkpoint, each whole or as a slice."""

    prefix: Input = port(dtypes.string)
    tensor_names: Input = port(dtypes.string)
    shape_and_slices: Input = port(dtypes.string)
    _: KW_ONLY
    dtypes: DTypesAttr = attr()
    tensors = outputs(TypeList("dtypes"))


class Restore(CheckpointOp):
    """Restore of one tensor from a V1 checkpoint."""

    file_pattern: Input = port(dtypes.string)
    tensor_name: Input = port(dtypes.string)
    _: KW_ONLY
    dt: DTypeAttr = attr()
    preferred_shard: int = -1
    tensor = output("dt")


class RestoreSlice(Restore):
    """Restore of one tensor, or of a slice of it, from a V1 checkpoint."""

    shape_and_slice: Input = port(dtypes.string)


class SaveV2(CheckpointOp):
    """Save of the named tensors to a checkpoint."""

    prefix: Input = port(dtypes.string)
    tensor_names: Input = port(dtypes.string)
    shape_and_slices: Input = port(dtypes.string)
    tensors: Inputs = port(TypeList("dtypes"))
