"""The kernels that the binders of `cpu.ops.signal` load."""
