"""Running on an NVIDIA GPU: kernels in numba.cuda, their binders, device memory, and tapes of launches.

Only `compiler/numba_adapter.py` imports numba-cuda, and only `driver/hardware.py` talks to NVIDIA's driver.
"""
