"""All use of Numba's internals for the CPU."""
