"""The kernels that the binders of `cuda.ops.array` load."""
