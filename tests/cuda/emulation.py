"""Running the hardware's code path without a GPU.

The simulator interprets a kernel's Python, in tiny blocks. Here Numba types and lowers it as for a GPU, with blocks
of the real size, and that IR is compiled for the host. NVIDIA's bindings then call `libcuda.c` in place of the driver.
"""

import ctypes
import re
import struct
import subprocess
from pathlib import Path
from unittest.mock import patch

import llvmlite.binding as llvm
from numba.cuda import compiler

from graphops.cuda.compiler.kernel import build, ptx_of
from graphops.cuda.driver import hardware

_LLVM_TYPES = {"float32": "float", "float64": "double"}
_RENAMED = {
    r"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x": r"emulated_\1_x",
    r"llvm\.nvvm\.barrier0": "emulated_barrier",
    r"__nv_": "",  # The C library has the same functions.
    r" addrspace\(\d\)": "",
    r"addrspacecast": "bitcast",
    r"(?m)^(target |!nvvm|@\"?llvm\.used).*": "",
    r'(?m)^declare .*"llvm\.nvvm\.atomic.*': "",
    r'call (\w+) @"llvm\.nvvm\.atomic\.load\.add[^(]*\((.*)\)': r"atomicrmw fadd \2 monotonic",
}
_engines = []  # Each keeps its code mapped.


def install(folder):
    """Build and load the stand-in for the driver, and return it. Call this before any session uses a GPU."""
    library, source = Path(folder) / "libcuda.so.1", Path(__file__).with_name("libcuda.c")
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, source], check=True)
    driver = ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)

    hardware.machine_code = _host_code
    return driver


def _host_code(design, architecture):
    """Return as the image of a module a `Function` of libcuda.c."""
    compile_kernel, compiled = compiler._compile_pyfunc_with_fixup, []

    def compile_and_keep(*arguments, **options):
        compiled.append(compile_kernel(*arguments, **options))
        return compiled[-1]

    with patch.object(compiler, "_compile_pyfunc_with_fixup", compile_and_keep):
        ptx_of(design)
        if not compiled:  # An earlier test has asked for its PTX, which is remembered.
            ptx_of.__wrapped__(design)
    name, texts, parameters = compiled[-1][0]._entry_name, compiled[-1][0].llvm_strs, build(design)[1]
    module = llvm.parse_assembly(_entry(name, parameters))
    for text in texts:
        for pattern, replacement in _RENAMED.items():
            text = re.sub(pattern, replacement, text)
        module.link_in(llvm.parse_assembly(text))
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=1)
    module.triple, passes = machine.triple, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(speed_level=1))
    passes.getModulePassManager().run(module, passes)
    _engines.append(engine := llvm.create_mcjit_compiler(module, machine))
    engine.finalize_object()
    has_barriers = any("barrier0" in text for text in texts)
    return b"entry", struct.pack("3q", engine.get_function_address("entry"), len(parameters), has_barriers)


def _entry(name, parameters):
    """Return a function that calls the kernel, given a word for each of its arguments."""
    types = [
        "ptr" if is_pointer else _LLVM_TYPES.get(dtype) or "i" + dtype.removeprefix("u").removeprefix("int")
        for _, dtype, is_pointer in parameters
    ]
    loads = (
        f"%p{n} = getelementptr i64, ptr %words, i64 {n}\n%a{n} = load {t}, ptr %p{n}\n" for n, t in enumerate(types)
    )
    call = f'call void @"{name}"({", ".join(f"{t} %a{n}" for n, t in enumerate(types))})'
    declaration = f'declare void @"{name}"({", ".join(types)})'
    return f"{declaration}\ndefine void @entry(ptr %words) {{\n{''.join(loads)}{call}\nret void\n}}"
