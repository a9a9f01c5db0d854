"""What the kernels of every device share. Nothing here imports a device, or Numba.

`formulas` defines each elementwise op once, `lstm_cell` the arithmetic of an LSTM, and `random_numbers` the random
generator. They are written with the `lanewise` operations, which the CPU compiles to vector instructions and the GPU
traces into code for one thread.
`cache` keeps machine code on disk, and `user` is the registry of the kernels that users write for their own ops.
"""
