"""Joining elementwise ops."""

from collections.abc import Collection

from graphops.rewrite.computation import Computation
from ops_registry import Operation


def fuse_elementwise(computation: Computation, on_tape: Collection[Operation]) -> None:
    """Only nodes that are `on_tape` are joined."""
