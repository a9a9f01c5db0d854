"""Running on an NVIDIA GPU: kernels in numba.cuda, their binders, device memory, and tapes of launches.

Only `dialect` imports numba-cuda, and only `hardware` talks to the driver.
"""
