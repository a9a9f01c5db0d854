"""Samples of non-maximum suppression."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array


def grid_boxes(draw: Draw, count: int, dtype: str = "float32") -> Array:
    """Return boxes on a coarse grid, so that some are flipped, flat or equal, and overlaps are exact."""
    return (draw.within(0, 12, count, 4, dtype=int) / 4).astype(dtype)


def _sample(op: type[Operation], boxes: Array, scores: Array, limit: int, iou: float = 0.25, **others: float) -> Sample:
    thresholds = {"iou_threshold": iou, "score_threshold": -0.5, "soft_nms_sigma": 0} | others
    taken = {name: scores.dtype.type(value) for name, value in thresholds.items() if hasattr(op, name)}
    return Sample(boxes=boxes, scores=scores, max_output_size=limit, **taken)


@samples_for(
    ops.NonMaxSuppression,
    ops.NonMaxSuppressionV2,
    ops.NonMaxSuppressionV3,
    ops.NonMaxSuppressionV4,
    ops.NonMaxSuppressionV5,
)
def suppression(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    boxes, scores = grid_boxes(draw, 90), draw.array(90)
    for limit, iou in ((2**31 - 1, 0.25), (5, 0.5), (90, 0), (90, 1), (0, 0.5)):
        yield _sample(op, boxes, scores, limit, iou)
    yield _sample(op, boxes, np.round(scores) / 2, 90)
    yield _sample(op, boxes[:5], np.array([np.nan, -np.inf, 1, np.inf, 0], np.float32), 9, 1)
    yield _sample(op, boxes[:0], scores[:0], 3)
    if op is not ops.NonMaxSuppression:
        yield _sample(op, grid_boxes(draw, 30, "float16"), draw.array(30, dtype="float16"), 20)
        thirds = np.array([[0, 0, 1, 2], [0, 1, 1, 3]], np.float16)  # In float16, 1 / 3 rounds down.
        yield _sample(op, thirds, np.ones(2, np.float16), 2, 1 / 3)
    unbounded = np.array([[0, 0, 1, 1], [0, np.nan, 1, 1], [0, 0, np.inf, 1], [0, 0, np.inf, 1]], np.float32)
    yield _sample(op, unbounded, np.arange(4, dtype=np.float32), 4).unlike_tensorflow("a NaN overlap zeroes a score")
    yield _sample(op, boxes, scores, 5, 1.5).raises()
    yield _sample(op, boxes, scores, -1).raises()
    yield _sample(op, boxes, scores[1:], 5).raises()
    yield _sample(op, boxes[:, :3], scores, 5).raises()


@samples_for(ops.NonMaxSuppressionV4, ops.NonMaxSuppressionV5)
def padded(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for limit in (3, 40):
        yield _sample(op, grid_boxes(draw, 20), draw.array(20), limit).with_arguments(pad_to_max_output_size=True)


@samples_for(ops.NonMaxSuppressionV5)
def soft(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    boxes = grid_boxes(draw, 50)
    yield _sample(op, boxes, draw.within(0, 1, 50), 50, score_threshold=0.1, soft_nms_sigma=0.5)
    yield _sample(op, boxes, draw.array(50), 45, score_threshold=-np.inf, soft_nms_sigma=2)
    yield _sample(op, boxes, draw.array(50), 5, soft_nms_sigma=-1).raises()
