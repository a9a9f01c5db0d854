"""The layout of a fault slot, in which a GPU kernel reports bad data to the host."""

FAILED, CULPRIT, FAULT_WORDS = range(3)
"""The words of a slot. A fault does not stop the queue, so later launches still run and check their own indices."""
