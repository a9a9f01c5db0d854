"""The kernels that the binders of `cpu.ops.math` load."""
