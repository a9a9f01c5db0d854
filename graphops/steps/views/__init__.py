"""The ops that need no kernel but a strided copy, and so run on any device. Importing them fills the tables."""

from graphops.steps.dispatch import COMMON_BINDERS, COMMON_LOWERINGS
from graphops.steps.views import casting, einsum, movement, padding, rolling, rows

__all__ = ["COMMON_BINDERS", "COMMON_LOWERINGS", "casting", "einsum", "movement", "padding", "rolling", "rows"]
