"""The kernels that the binders of `cuda.ops.linalg` load."""
