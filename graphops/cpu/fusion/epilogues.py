"""Moving the ops that follow a product or a convolution into its kernel."""

from collections.abc import Collection

from graphops.rewrite.computation import Computation
from ops_registry import Operation


def fuse_epilogues(computation: Computation, on_tape: Collection[Operation]) -> None:
    """Only nodes that are `on_tape` are joined."""
