"""Compiling GPU kernels, and the vocabulary that they are written in.

A function in `ops/<family>/kernels` takes the side of a block and some options, and returns a kernel. `Pointer[T]` and
`T` take their dtype from the option "dtype", and `Pointer[X]` from "index". `A` is what `T` is computed in. A kernel is
never specialised on a size. It checks each index that comes from data, and reports a bad one in its slot `fault`.
"""
