"""The kernels that the binders of `cpu.ops.control` load."""
