"""What every device needs to turn scheduled nodes into steps: buffers, views of them, the arena, and the tape's writer.

A step is one kernel call, and a tape is the list of steps for one set of shapes. Binding is writing that tape. An
op's binder loads its kernels, and returns the bind function that writes its steps.
"""
