"""The kernels that the binders of `cuda.ops.random` load."""
