"""Pruning: copying out the part of a graph that a run needs, with its calls inlined."""
