"""Running the hardware's code path without a GPU.

The simulator interprets a kernel's Python, in tiny blocks. Here Numba types and lowers it as for a GPU, with blocks
of the real size, and that IR is compiled for the host. NVIDIA's bindings then call `stand_in/` in place of the driver.
"""

import ctypes
import re
import struct
import subprocess
from pathlib import Path
from unittest.mock import patch

import llvmlite.binding as llvm
from numba.cuda import compiler

from graphops.cuda.compiler.bounds import bounds_of
from graphops.cuda.compiler.kernel import build, machine_code, ptx_of
from graphops.cuda.driver import hardware, libraries
from tests.cuda.sass import registers_of

_LLVM_TYPES = {"float32": "float", "float64": "double"}
_RENAMED = {
    r"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x": r"emulated_\1_x",
    r"llvm\.nvvm\.barrier0": "emulated_barrier",
    r'(?m)^declare .*"llvm\.nvvm\.shfl.*': "",
    r'@"llvm\.nvvm\.shfl\.sync\.i32"': "@shuffle",
    r'asm sideeffect "red\.release[^(]*': "@emulated_release_add",
    r'asm sideeffect "ld\.acquire[^(]*': "@emulated_acquire_load",
    r'(%"vector[.\d]*") = bitcast.*': r"\g<0>\ncall void @emulated_vector(ptr \1)",
    r'asm +"cvt\.f32\.f16[^(]*': "@from_float16",
    r'asm +"cvt\.rn\.f16\.f32[^(]*': "@to_float16",
    r"__nv_": "",  # The C library has the same functions.
    r" addrspace\(\d\)": "",
    r"addrspacecast": "bitcast",
    r"(?m)^(target |!nvvm|@\"?llvm\.used).*": "",
    r'(?m)^declare .*"llvm\.nvvm\.atomic.*': "",
    r'call (\w+) @"llvm\.nvvm\.atomic\.load\.add[^(]*\((.*)\)': r"atomicrmw fadd \2 monotonic",
}
_PRELUDE = """
declare ptr @emulated_shared(i64)
declare void @emulated_vector(ptr)
declare void @emulated_release_add(ptr, i32)
declare i32 @emulated_acquire_load(ptr)
declare i32 @emulated_shuffle(i32, i32, i32)
define internal {i32, i1} @shuffle(i32 %members, i32 %mode, i32 %value, i32 %lane, i32 %last) {
%received = call i32 @emulated_shuffle(i32 %mode, i32 %value, i32 %lane)
%result = insertvalue {i32, i1} {i32 0, i1 true}, i32 %received, 0
ret {i32, i1} %result
}
define internal float @from_float16(i16 %bits) {
%half = bitcast i16 %bits to half
%single = fpext half %half to float
ret float %single
}
define internal i16 @to_float16(float %single) {
%half = fptrunc float %single to half
%bits = bitcast half %half to i16
ret i16 %bits
}
"""
_SHARED_ARRAY = r'(?m)^@"(.+)" = addrspace\(3\) global \[(\d+) x .*, align (\d+)'
_SHARED_ADDRESS = r'addrspacecast .* addrspace\(3\)\* @"(.+)" to .*'
_PLAIN_SHARED_BYTES = 48 << 10  # A kernel has to ask for more.
_engines = []  # Each keeps its code mapped.


def compiled(library, *sources):
    """Build and load a library from files in `stand_in/`."""
    paths = [Path(__file__).with_name("stand_in") / source for source in sources]
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", library, *paths], check=True)
    return ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)


def install(folder):
    """Build and load the stand-in for the driver, and return it. Call this before any session uses a GPU."""
    hardware.machine_code = _host_code
    libraries.find_library = lambda name: None  # The real ones would need a real driver.
    return compiled(Path(folder) / "libcuda.so.1", "libcuda.c", "scheduler.c")


def _host_code(design, architecture):
    """Return as the image of a module a `Function` of scheduler.h."""
    compile_kernel, results = compiler._compile_pyfunc_with_fixup, []

    def compile_and_keep(*arguments, **options):
        results.append(compile_kernel(*arguments, **options))
        return results[-1]

    with patch.object(compiler, "_compile_pyfunc_with_fixup", compile_and_keep):
        ptx_of(design)
        if not results:  # An earlier test has asked for its PTX, which is remembered.
            ptx_of.__wrapped__(design)
    name, texts, (kernel, parameters) = results[-1][0]._entry_name, results[-1][0].llvm_strs, build(design)
    module, (offsets, static_bytes) = llvm.parse_assembly(_entry(name, parameters)), _shared_layout("\n".join(texts))
    for text in texts:
        text = re.sub(_SHARED_ADDRESS, lambda found: f"call ptr @emulated_shared(i64 {offsets[found[1]]})", text)
        for pattern, replacement in _RENAMED.items():
            text = re.sub(pattern, replacement, text)
        module.link_in(llvm.parse_assembly(text + _PRELUDE))
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=1)
    module.triple, passes = machine.triple, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(speed_level=1))
    passes.getModulePassManager().run(module, passes)
    _engines.append(engine := llvm.create_mcjit_compiler(module, machine))
    engine.finalize_object()
    yields = any(re.search(r"barrier0|shfl|ld\.acquire|addrspace\(3\)", text) for text in texts)
    needs = bounds_of(kernel).threads, registers_of(machine_code(design, architecture)[1]), static_bytes
    entry, dynamic_bytes = engine.get_function_address("entry"), _PLAIN_SHARED_BYTES - static_bytes
    return b"entry", struct.pack("7q", entry, len(parameters), yields, *needs, dynamic_bytes)


def _shared_layout(text):
    """Return the offset of each shared array, and that of the dynamic memory. None is aligned beyond need."""
    offsets, end = {}, 0
    for name, count, alignment in re.findall(_SHARED_ARRAY, text):
        offsets[name] = end + int(alignment)
        end = -(-(offsets[name] + int(count) * int(alignment)) // 16) * 16
    return offsets | {"dynamic_shared": end}, end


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
