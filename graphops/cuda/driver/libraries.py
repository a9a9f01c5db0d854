"""Finding NVIDIA's optional libraries, cuBLAS and cuDNN."""

import warnings
from collections.abc import Callable
from ctypes import CDLL
from typing import TypeVar

from ops_registry import GraphOpsError

_Handle = TypeVar("_Handle")


def find_library(name: str) -> CDLL | None:
    """Return the copy that is already loaded, or else the one that PyTorch would load."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        return CDLL(load_nvidia_dynamic_lib(name).abs_path)
    except DynamicLibNotFoundError:
        return None


def start_library(name: str, start: Callable[[CDLL], _Handle]) -> _Handle | None:
    """Return a handle of a library, or None if our own kernels have to do its work."""
    try:
        return start(library) if (library := find_library(name)) else None
    except (GraphOpsError, RuntimeError) as error:  # The latter is for a file that does not load.
        warnings.warn(f"{name} is installed, but does not start, and so is not used: {error}", stacklevel=2)
        return None
