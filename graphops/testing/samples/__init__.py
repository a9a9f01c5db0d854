"""The samples of the built-in ops, in packages and modules that mirror those of `ops_registry`."""

from importlib import import_module
from pkgutil import walk_packages

for _module in walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
