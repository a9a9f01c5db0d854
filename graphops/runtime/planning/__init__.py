"""Plans: turning an optimised graph into segments with kernels, and running those."""
