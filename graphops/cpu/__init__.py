"""The CPU device.

In `ops`, each family has binders, which choose kernels and write their calls on a `tape`, and in its `kernels` folder
the Numba source of those. Kernels are written in the `dialect`, and the `compiler` turns them into machine code. The
kernels, the dialect and Numba are imported only when the kernel cache misses.
"""
