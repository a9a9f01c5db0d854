"""For each op, which kernels it needs and how it calls them. Nothing here imports Numba.

A binder runs once for a plan and sees only dtypes and attrs. It loads its kernels and returns a
function that runs once for each set of shapes, so a new shape can never need a new kernel.
"""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
