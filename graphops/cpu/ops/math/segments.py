"""Reductions of sorted segments, as those of unsorted ones once the segments are counted."""

import numpy as np

from graphops.cpu.ops.dispatch import lowers
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.data_dependent import CountSegments
from graphops.internal_ops.segments import Highest, Lowest
from graphops.passes.half_precision import in_single_precision
from ops_registry import Operation, Tensor, ops
from ops_registry.math.segments import SortedSegmentReduction, UnsortedSegmentReduction, segment_sizes

_UNSORTED: dict[np.ufunc, type[UnsortedSegmentReduction]] = {
    op.ufunc: op for op in (ops.UnsortedSegmentSum, ops.UnsortedSegmentProd, Highest, Lowest)
}


@lowers(SortedSegmentReduction)
def count_then_combine(op: SortedSegmentReduction, target: Target) -> Replacement:
    def reduce(data: Tensor, ids: Tensor) -> Operation:
        totals = _UNSORTED[op.ufunc](data, ids, CountSegments(ids)).output
        if isinstance(totals.op, Highest | Lowest):
            return ops.SelectV2(segment_sizes(ids, totals) > 0, totals, 0)
        return op.averaged(totals).as_tensor().op if isinstance(op, ops.SegmentMean) else totals.op

    return in_single_precision(op, reduce)
