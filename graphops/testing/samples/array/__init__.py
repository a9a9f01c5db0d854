"""Samples of the ops in `ops_registry.array`."""
