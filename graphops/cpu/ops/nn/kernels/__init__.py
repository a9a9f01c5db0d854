"""The kernels that the binders of `cpu.ops.nn` load."""
