"""Getting a kernel's machine code into this process, from the cache or from the compiler."""

import json
import os
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm
import numpy as np

from graphops.cpu import cache as disk
from graphops.cpu.target import Target
from ops_registry.core.dtypes import name_of

ENTRY = "entry"


@dataclass(frozen=True)
class Kernel:
    """Loaded machine code. `parameters` gives the name and kind of each argument, in tape order."""

    address: int
    parameters: tuple[tuple[str, str], ...]
    independent: bool  # whether threads may share its units
    library: object  # The code is unmapped when this is dropped.


_loaded: dict[Hashable, Kernel] = {}
_compiled: list[str] = []
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def load_kernel(target: Target, name: str, **options: object) -> Kernel:
    """Return `kernels/<module>.<function>` for the dtypes and formulas that `options` give."""
    identity = (target, name, *options.items())
    if identity not in _loaded:
        spelled = {key: name_of(value) if isinstance(value, np.dtype) else str(value) for key, value in options.items()}
        with _lock:
            if identity not in _loaded:
                _loaded[identity] = _link(_entry(target, name, spelled))
    return _loaded[identity]


def kernel_counts() -> tuple[int, int]:
    """Return how many kernels this process has compiled, and how many it has loaded from the cache."""
    return len(_compiled), len(_loaded) - len(_compiled)


def _entry(target: Target, name: str, options: dict[str, str]) -> bytes:
    """Return a line of JSON with the facts about a kernel, followed by the object code."""
    key = disk.key_for(repr((target, name, sorted(options.items()))))
    if (entry := disk.read(key)) is None:
        from graphops.cpu.jit.compiler import compile_kernel

        facts, code = compile_kernel(target, name, options, ENTRY)
        _compiled.append(key)
        disk.write(key, entry := json.dumps(facts).encode() + b"\n" + code)
    return entry


def _link(entry: bytes) -> Kernel:
    header, _, code = entry.partition(b"\n")
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol(ENTRY)
    library = builder.link(_linker(), f"kernel{len(_loaded)}")
    facts = json.loads(header)
    return Kernel(library[ENTRY], tuple(map(tuple, facts["parameters"])), facts["independent"], library)


@cache
def _linker() -> object:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler()
