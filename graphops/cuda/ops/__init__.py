"""For each op that a GPU runs, which kernels it needs and how it launches them."""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    _package = import_module(f"{__name__}.{_family.name}")
    for _module in iter_modules(getattr(_package, "__path__", [])):
        if _module.name != "kernels":
            import_module(f"{_package.__name__}.{_module.name}")
