"""The files whose contents are part of the cache key of every GPU kernel."""

from graphops.kernels.cache import KernelSources

SOURCES = KernelSources(
    code=("graphops/cuda/compiler/*.py", "graphops/cuda/ops/*/kernels/*.py"),
    imported=("graphops/cuda/tape/convention.py",),
)
