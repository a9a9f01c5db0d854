"""The kernels that the binders of `cpu.ops.sparse` load."""
