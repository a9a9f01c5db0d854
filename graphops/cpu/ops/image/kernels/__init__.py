"""The kernels that the binders of `cpu.ops.image` load."""
