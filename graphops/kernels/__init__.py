"""The Numba source of the CPU kernels; `jit/annotations.py` says how one is declared.

A kernel allocates nothing and raises nothing. Its binder has checked every shape, and it checks
each index, length and divisor that comes from data: it writes a bad one to `culprit` and returns FAULT.
"""
