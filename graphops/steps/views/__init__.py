"""Binders for the ops that are only views and strided copies, and so run on any device.

Importing this package registers them.
"""

from graphops.steps.dispatch import COMMON_BINDERS, COMMON_LOWERINGS
from graphops.steps.views import casting, dynamic_slicing, einsum, movement, padding, rolling, rows

__all__ = [
    "COMMON_BINDERS",
    "COMMON_LOWERINGS",
    "casting",
    "dynamic_slicing",
    "einsum",
    "movement",
    "padding",
    "rolling",
    "rows",
]
