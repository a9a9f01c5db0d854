"""Greedy CTC decoding."""

from typing import Any

import numpy as np

from graphops.cpu.convention import CANCELLED, DONE, FAULT
from graphops.cpu.dialect import Pointer, T, Table, any_lane, inline, is_set, lanes, load, repeat


@inline
def _likeliest(scores: Pointer[Any], classes: int) -> int:
    """Return the position of the first largest score. A NaN is passed over, unless it comes first."""
    best = 0
    for first in range(0, classes, lanes(scores)):
        if any_lane(load(scores + first, classes - first) > repeat(scores + best)):
            for label in range(first, min(first + lanes(scores), classes)):
                if scores[label] > scores[best]:
                    best = label
    return best


def best_path(
    start: int,
    stop: int,
    inputs: Pointer[T],
    lengths: Pointer[np.int32],
    labels: Table,
    costs: Pointer[T],
    steps: int,
    batch: int,
    classes: int,
    blank: int,
    merge: int,
    culprit: Table,
    cancel: Table,
) -> int:
    """Write each sequence's labels in a row of `steps`, followed by -1. A unit is a sequence."""
    for row in range(start, stop):
        if lengths[row] > steps:
            culprit[0] = lengths[row]
            return FAULT
        decoded, count, previous, cost = labels + row * steps, 0, -1, 0.0
        for step in range(lengths[row]):
            if is_set(cancel):
                return CANCELLED
            scores = inputs + (step * batch + row) * classes
            label = _likeliest(scores, classes)
            cost -= scores[label]
            if label != blank and not (merge and label == previous):
                decoded[count] = label
                count += 1
            previous = label
        for position in range(count, steps):
            decoded[position] = -1
        costs[row] = cost
    return DONE


def measure(start: int, stop: int, labels: Table, shape: Table, steps: int, batch: int) -> int:
    """Write the number of rows, and the most labels in any. There is one unit."""
    longest = 0
    for row in range(batch):
        while longest < steps and labels[row * steps + longest] >= 0:
            longest += 1
    shape[0], shape[1] = batch, longest
    return DONE
