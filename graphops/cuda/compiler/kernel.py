"""Specialising a GPU kernel for some dtypes and formulas, and compiling it to a cubin."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar, get_args

import numpy as np

from graphops.cuda.compiler.numba_adapter import as_ptx
from graphops.cuda.compiler.sources import SOURCES
from graphops.kernels import cache as disk
from graphops.kernels.arguments import A
from graphops.kernels.storage import computed_as, stored_as
from ops_registry import FailedPreconditionError
from ops_registry.core import dtypes

_OPTIONS = {"T": "dtype", "A": "dtype", "X": "index"}  # that the type variables of a kernel's annotations stand for


class Design(NamedTuple):
    """One specialisation of a kernel, for blocks of `side**2` threads.

    `name` is "family.module.function", and that function makes the kernel, given `side` and the `options`.
    """

    name: str
    side: int
    options: tuple[tuple[str, Any], ...]


class Parameter(NamedTuple):
    name: str
    dtype: str
    is_pointer: bool


@cache
def build(design: Design) -> tuple[Callable[..., None], list[Parameter]]:
    """Return a kernel as a Python function, and its parameters."""
    family, module, name = design.name.split(".")
    options = dict(design.options)
    kernel = getattr(import_module(f"graphops.cuda.ops.{family}.kernels.{module}"), name)(design.side, **options)
    parameters = []
    for name, annotation in inspect.get_annotations(kernel).items():
        is_pointer = bool(get_args(annotation))
        element = get_args(annotation)[0] if is_pointer else annotation
        if name != "return":
            is_variable = isinstance(element, TypeVar)
            dtype = options[_OPTIONS[element.__name__]] if is_variable else dtypes.name_of(np.dtype(element))
            parameters.append(Parameter(name, computed_as(dtype) if element is A else stored_as(dtype), is_pointer))
    return kernel, parameters


@cache
def ptx_of(design: Design) -> str:
    kernel, parameters = build(design)
    return as_ptx(kernel, [(parameter.dtype, parameter.is_pointer) for parameter in parameters])


def machine_code(design: Design, architecture: str) -> tuple[bytes, bytes]:
    """Return the symbol of a kernel and its cubin for an architecture such as "sm_90", from the cache if it can."""
    key = disk.key_for(repr((design, architecture, _versions())), SOURCES)
    if (entry := disk.read(key)) is None:
        ptx = ptx_of(design).encode()
        symbol = ptx.partition(b".entry ")[2].partition(b"(")[0]
        disk.write(key, entry := symbol + b"\n" + _linked(ptx, architecture))
    symbol, _, cubin = entry.partition(b"\n")
    return symbol, cubin


def _linked(ptx: bytes, architecture: str) -> bytes:
    """Link PTX into a cubin, since a driver refuses PTX from a newer toolkit but runs its cubins."""
    from cuda.bindings import nvjitlink

    options = [f"-arch={architecture}"]
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "kernel")
        nvjitlink.complete(linker)
        nvjitlink.get_linked_cubin(linker, cubin := bytearray(nvjitlink.get_linked_cubin_size(linker)))
    except nvjitlink.nvJitLinkError:  # Such as when another package has brought an older linker.
        nvjitlink.get_error_log(linker, log := bytearray(nvjitlink.get_error_log_size(linker)))
        raise FailedPreconditionError(f"nvJitLink refuses a kernel: {log.decode().strip(chr(0))}") from None
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin)


@cache
def _versions() -> tuple[str, str]:
    return version("numba-cuda"), version("cuda-bindings")
