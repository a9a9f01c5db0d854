"""Users' kernels: ordinary Numba functions over arrays, put on the tape.

They may use all of Numba, runtime included, so they are compiled in each process and never cached.
"""
