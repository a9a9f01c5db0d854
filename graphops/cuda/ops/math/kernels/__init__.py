"""The kernels that the binders of `cuda.ops.math` load."""
