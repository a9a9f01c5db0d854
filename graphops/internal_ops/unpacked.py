"""Products and convolutions with epilogues, for a device that reads their weights as they are given."""

from graphops.internal_ops.epilogue import WithEpilogue
from ops_registry import ops


class FusedMatMul(WithEpilogue, ops.MatMul, registered=False):
    """A MatMul with an epilogue."""


class FusedBatchMatMul(WithEpilogue, ops.BatchMatMulV2, registered=False):
    """A BatchMatMulV2 with an epilogue."""


class FusedConv2D(WithEpilogue, ops.Conv2D, registered=False):
    """A Conv2D with an epilogue."""


class FusedConv3D(WithEpilogue, ops.Conv3D, registered=False):
    """A Conv3D with an epilogue."""
