"""The samples of the built-in ops, in a module for each family of `ops_registry`, or for a few that share inputs."""

from importlib import import_module
from pkgutil import iter_modules

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
