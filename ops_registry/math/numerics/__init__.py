"""The special functions on float64 arrays.

Each sums a fixed number of terms, so that whole arrays go through NumPy's loops. Every branch is computed for every
element, and `np.where` then chooses, so the caller must silence NumPy's warnings.
"""
