"""The IR that the passes work on: the Computation, and the ops that only passes and lowerings create.

No file or builder names those ops.
"""
