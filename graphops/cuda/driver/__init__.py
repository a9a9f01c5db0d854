"""The interface to a GPU, with an implementation for hardware and one for Numba's simulator."""
