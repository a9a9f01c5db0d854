"""Rewrites that leave less to compute, on any device."""

from collections.abc import Collection

from graphops.rewrite.computation import Computation
from ops_registry import Tensor


def simplify(computation: Computation, steady: Collection[Tensor]) -> None:
    """Rewrite an expanded computation. What depends only on constants and `steady` inputs costs a run nothing."""
