"""Control-flow lowering: turning loops and branches into nodes that run on a tape, and their lists into dense tensors.

Whatever does not fit stays a HostControlFlow node, which runs in Python.
"""
