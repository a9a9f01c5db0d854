"""Compiling kernels to object code, and loading that."""
