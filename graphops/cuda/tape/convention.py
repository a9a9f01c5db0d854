"""The layout of a fault slot, in which a GPU kernel reports bad data to the host."""

FAILED, CULPRIT, FAULT_WORDS = range(3)
"""The slot of a step that checks its data. It only reports, so later steps run too, and must be as careful."""
