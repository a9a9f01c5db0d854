"""The layout of a tape and of a frame, which the Python side and the native side share.

A tape is an array of 64-bit words: steps, then a zero. A step is a header and the arguments of its
kernel. An argument takes one word, and a pointer two: the number of a base, and a byte offset.
So a tape holds no address of any call's memory, and all calls can share it.

A frame is the first words of a call's arena: where the call has got to, and its bases.
"""

# A step's header
KERNEL, LENGTH, UNITS, COST, ARGUMENTS = range(5)

# A frame. It starts out with the ids of UNRESOLVED arrays, where the walker puts their addresses.
STEP, UNITS_DONE, CULPRIT, UNRESOLVED, BASES = range(5)

# The bases. The call's arrays follow: its inputs, then its results.
ABSOLUTE, ARENA, ARRAYS = range(3)

# What a kernel or the walker returns
DONE, FAULT, PAUSED, CRASHED = range(4)

SLICE_COST = 4_000_000
"""The work after which the walker pauses, so that Python sees Ctrl-C; a cost of 1 is about 1 ns."""
