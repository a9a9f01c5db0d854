"""The kernels that the binders of `cpu.ops.linalg` load."""
