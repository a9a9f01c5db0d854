"""Unsorted segment reductions that stand in for the sorted ones."""

import numpy as np

from ops_registry.math.segments import UnsortedSegmentReduction


class Highest(UnsortedSegmentReduction, registered=False):
    """UnsortedSegmentMax, starting from -inf."""

    ufunc = np.maximum


class Lowest(UnsortedSegmentReduction, registered=False):
    """UnsortedSegmentMin, starting from inf."""

    ufunc = np.minimum
