"""The step list, which lies between the binders and the devices, and the passes over it.

An op's binder loads its kernels, and returns a bind function. Tracing calls those on buffers whose sizes are symbolic,
and they add steps through a Writer. Passes then remove copies and lay out the arena, and a device encodes the result.
"""
