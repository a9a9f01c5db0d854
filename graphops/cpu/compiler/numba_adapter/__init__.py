"""All use of Numba's internals for the CPU. Other modules import only its public `types` and `extending`.

`bytecode`, `contexts` and `functions` make a small compiler for kernels out of Numba's front end and lowering.
`emitting` and `instructions` serve code that writes LLVM IR, and `cfuncs` and `dispatchers` serve users' kernels.
When a release of Numba changes something that these rely on, `tests/cpu/test_numba_internals.py` names it.
"""
