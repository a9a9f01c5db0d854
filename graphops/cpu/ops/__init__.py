"""For each op, which kernels it needs and how it calls them. Nothing here imports Numba.

A binder runs once for a plan and sees only dtypes and attrs. It loads its kernels and returns a
function that runs once for each set of shapes, so a new shape can never need a new kernel.
"""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    _package = import_module(f"{__name__}.{_family.name}")
    for _module in iter_modules(getattr(_package, "__path__", [])):
        if _module.name != "kernels":
            import_module(f"{_package.__name__}.{_module.name}")
