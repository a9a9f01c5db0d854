"""Formulas: the one definition of each elementwise op, as a function of vectors, for every device and for fusion."""

from importlib import import_module
from pkgutil import iter_modules

from graphops.kernels.formulas.table import find_formula

__all__ = ["find_formula"]

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
