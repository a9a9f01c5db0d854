"""The kernels that the binders of `cuda.ops.nn` load."""
