"""For each op, which kernels it needs and how it calls them. Nothing here imports Numba.

A binder runs once for a plan and sees only dtypes and attrs. It loads its kernels and returns a
function that runs once for each set of shapes, so a new shape can never need a new kernel.
"""

from graphops.steps.binders.discovery import import_binders

import_binders(__name__)
