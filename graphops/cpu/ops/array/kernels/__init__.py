"""The kernels that the binders of `cpu.ops.array` load."""
