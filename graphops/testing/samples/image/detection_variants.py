"""Samples of non-maximum suppression with given overlaps, and over batches and classes."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.image.detection import grid_boxes
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.NonMaxSuppressionWithOverlaps)
def given_overlaps(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    overlaps, scores = draw.within(0, 5, 30, 30, dtype=int).astype(np.float32) / 4, np.round(draw.array(30) * 2)
    yield (
        sample := Sample(
            overlaps=overlaps, scores=scores, max_output_size=30, overlap_threshold=0.75, score_threshold=-1
        )
    )
    yield sample.with_arguments(max_output_size=2)
    yield sample.with_arguments(overlaps=overlaps[1:]).raises()
    yield sample.with_arguments(max_output_size=-1).raises()


@samples_for(ops.CombinedNonMaxSuppression)
def combined(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    boxes = grid_boxes(draw, 2 * 20 * 3).reshape(2, 20, 3, 4) / 2
    sample = Sample(boxes=boxes, scores=draw.within(0, 1, 2, 20, 3), iou_threshold=0.25, score_threshold=0.3)
    yield (sample := sample.with_arguments(max_output_size_per_class=4, max_total_size=10))
    yield sample.with_arguments(
        boxes=boxes[:, :, :1], max_output_size_per_class=99, max_total_size=50, clip_boxes=False
    )
    yield sample.with_arguments(max_total_size=50, pad_per_class=True)
    yield sample.with_arguments(boxes=boxes[:, :, :2]).raises()
    yield sample.with_arguments(max_total_size=0).raises()
    yield sample.with_arguments(iou_threshold=1.5).raises()
