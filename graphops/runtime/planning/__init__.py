"""Plans: running the passes on a computation, loading the kernels of its segments, and running those."""
