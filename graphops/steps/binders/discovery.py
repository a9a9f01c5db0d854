"""Finding a device's binders and lowerings, which register themselves when their modules are imported."""

from importlib import import_module
from pkgutil import iter_modules


def import_binders(package: str) -> None:
    """Import each module of each family in `package`, except the kernels, which would import the compiler."""
    for family in iter_modules(import_module(package).__path__, f"{package}."):
        for module in iter_modules(getattr(import_module(family.name), "__path__", [])):
            if module.name != "kernels":
                import_module(f"{family.name}.{module.name}")
