"""The CPU device.

`binders` choose kernels and write their calls on a `tape`. `kernels` is their Numba source, written
in the vocabulary of `jit`. Those two are imported only when the kernel cache misses.
"""
