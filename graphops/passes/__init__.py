"""Turning the part of a graph that a run needs into the computation that is executed."""
