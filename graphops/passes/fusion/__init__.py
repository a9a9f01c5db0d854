"""Operator fusion: joining nodes, so that one kernel does the work of several."""
