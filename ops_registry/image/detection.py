"""Non-maximum suppression (NMS) of overlapping boxes. A box is two opposite corners, `[y1, x1, y2, x2]`."""

import heapq
from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    TypeVariable,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.deadline import check_deadline

__all__ = [
    "NonMaxSuppression",
    "NonMaxSuppressionV2",
    "NonMaxSuppressionV3",
    "NonMaxSuppressionV4",
    "NonMaxSuppressionV5",
]

T = TypeVariable("T", frozenset({"float16", "float32"}), np.float32)
T_threshold = TypeVariable("T_threshold", T.allowed, np.float32)

BAD_THRESHOLDS = "iou_threshold must be within [0, 1], and soft_nms_sigma must not be negative"


def box_count(boxes: Spec, *others: Spec) -> shapes.Size:
    """Return the number of boxes, which is also the length of each of `others`."""
    shapes.merge_size("the number of columns of boxes and 4", boxes.dims[1], 4)
    return shapes.merge_size("the numbers of boxes", *(spec.dims[0] for spec in (boxes, *others)))


def selection_limit(max_output_size: Spec) -> shapes.Size:
    if (limit := max_output_size.sizes[0]) is not None and limit < 0:
        raise InvalidArgumentError(f"max_output_size must not be negative, but is {limit}")
    return limit


def overlaps_of(box: Array, others: Array) -> Array:
    """Return intersection over union. A box whose area is zero or not finite overlaps nothing."""
    corners = np.sort(precise(np.vstack([box, others])).reshape(-1, 2, 2), axis=1)
    lows, highs = corners[:, 0], corners[:, 1]
    areas = (highs - lows).prod(axis=1)
    shared = np.maximum(np.minimum(highs[0], highs[1:]) - np.maximum(lows[0], lows[1:]), 0).prod(axis=1)
    ratios: Array = np.nan_to_num(shared / (areas[0] + areas[1:] - shared))
    return ratios


class Suppression(Operation, registered=False):
    """Base of the five versions of non-maximum suppression, with the greedy selection that they share."""

    @property
    def pads(self) -> bool:
        return bool(self.attrs.get("pad_to_max_output_size"))

    def selection_shape(self, boxes: Spec, scores: Spec, max_output_size: Spec) -> Dims:
        box_count(boxes, scores)
        limit = selection_limit(max_output_size)
        return (limit if self.pads else None,)

    def select(self, boxes: Array, scores: Array, limit: Array, *thresholds: Array | float) -> tuple[Array, Array, int]:
        """Return the indices and the scores of the selected boxes, and their number before padding."""
        defaults = (0.5, -np.inf, 0.0)[len(thresholds) :]
        iou_threshold, score_threshold, sigma = np.array([*thresholds, *defaults]).astype(scores.dtype).tolist()
        if not (0 <= iou_threshold <= 1 and sigma >= 0):
            raise InvalidArgumentError(BAD_THRESHOLDS)
        # A score decays only when it reaches the front. That shows if it is negative, and so rises.
        queue = sorted((-score, index, 0) for index, score in enumerate(scores.tolist()) if score > score_threshold)
        taken: dict[int, float] = {}
        while queue and len(taken) < limit:
            check_deadline()
            negated, index, compared = heapq.heappop(queue)
            overlaps = overlaps_of(boxes[index], boxes[list(taken)[compared:]])
            if not sigma and (overlaps.astype(scores.dtype) > iou_threshold).any():
                continue
            score = -negated * (np.exp(-0.5 * (overlaps @ overlaps) / sigma) if sigma else 1)
            if score == -negated:
                taken[index] = score
            elif score > score_threshold:
                heapq.heappush(queue, (-score, index, len(taken)))
        padding = (0, int(limit) - len(taken) if self.pads else 0)
        return np.pad(np.array(list(taken), int), padding), np.pad(list(taken.values()), padding), len(taken)


class NonMaxSuppression(Suppression):
    """Non-maximum suppression (NMS): the indices of the highest-scoring boxes that do not overlap too much.

    `boxes` is `[count, 4]`, and `scores` is `[count]`. A box is any two opposite corners, `[y1, x1, y2, x2]`, in any
    unit. Boxes are visited by descending score, and then by index. Each is selected unless its intersection over union
    (IoU) with a selected box is above `iou_threshold`, which is in `[0, 1]`, until there are `max_output_size`. The
    indices come in that order.
    """

    boxes: Input = port(np.float32, rank=2)
    scores: Input = port(np.float32, rank=1)
    max_output_size: Input = port(np.int32, rank=0, static=True)
    _: KW_ONLY
    iou_threshold: float = 0.5
    selected_indices = output(np.int32)

    def infer(self, boxes: Spec, scores: Spec, max_output_size: Spec) -> Dims:
        return self.selection_shape(boxes, scores, max_output_size)

    def reference(self, boxes: Array, scores: Array, max_output_size: Array) -> Array:
        return self.select(boxes, scores, max_output_size, self.iou_threshold)[0]


class TypedSuppression(Suppression, registered=False):
    """Base of the versions from 2 on, which take float16 too, and whose thresholds are inputs."""

    boxes: Input = port(T, rank=2)
    scores: Input = port(T, rank=1)
    max_output_size: Input = port(np.int32, rank=0, static=True)
    selected_indices = output(np.int32)


class NonMaxSuppressionV2(TypedSuppression):
    """Non-maximum suppression (NMS): `NonMaxSuppression`, with `iou_threshold` as an input."""

    iou_threshold: Input = port(T_threshold, rank=0)

    def infer(self, *inputs: Spec) -> Dims:
        return self.selection_shape(*inputs[:3])

    def reference(self, *inputs: Array) -> Array:
        return self.select(*inputs)[0]


class NonMaxSuppressionV3(NonMaxSuppressionV2):
    """Non-maximum suppression (NMS) with a score threshold (`tf.image.non_max_suppression`, torchvision's `nms`).

    It is `NonMaxSuppression` among the boxes whose scores are above `score_threshold`, with both thresholds as inputs.
    """

    score_threshold: Input = port(T_threshold, rank=0)


class NonMaxSuppressionV4(TypedSuppression):
    """Non-maximum suppression (NMS) with optional padding: `NonMaxSuppressionV3`, and the count `valid_outputs`.

    With `pad_to_max_output_size`, the indices are padded with zeros to that fixed length.
    """

    iou_threshold: Input = port(T_threshold, rank=0)
    score_threshold: Input = port(T_threshold, rank=0)
    _: KW_ONLY
    pad_to_max_output_size: bool = False
    valid_outputs = output(np.int32)

    def infer(self, *inputs: Spec) -> tuple[Dims, Dims]:
        return self.selection_shape(*inputs[:3]), ()

    def reference(self, *inputs: Array) -> tuple[Array, int]:
        indices, _, count = self.select(*inputs)
        return indices, count


class NonMaxSuppressionV5(TypedSuppression):
    """Non-maximum suppression with scores, or Soft-NMS (`tf.image.non_max_suppression_with_scores`).

    It is `NonMaxSuppressionV4`, which also gives the selected scores. With a positive `soft_nms_sigma`, `iou_threshold`
    has no effect: each selected box instead multiplies the other scores by `exp(-iou**2 / (2 * soft_nms_sigma))`.
    """

    iou_threshold: Input = port(T, rank=0)
    score_threshold: Input = port(T, rank=0)
    soft_nms_sigma: Input = port(T, rank=0)
    _: KW_ONLY
    pad_to_max_output_size: bool = False
    selected_scores = output(T)
    valid_outputs = output(np.int32)

    no_gradient = "it selects, and TensorFlow defines none either; gather the scores at selected_indices instead"

    def infer(self, *inputs: Spec) -> tuple[Dims, Dims, Dims]:
        shape = self.selection_shape(*inputs[:3])
        return shape, shape, ()

    def reference(self, *inputs: Array) -> tuple[Array, Array, int]:
        return self.select(*inputs)
