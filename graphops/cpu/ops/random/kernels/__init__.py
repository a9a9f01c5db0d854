"""The kernels that the binders of `cpu.ops.random` load."""
