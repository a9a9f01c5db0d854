"""The conventions that a batch's labels and a loss must share."""

from enum import Enum

IGNORE_INDEX = -100


class Alignment(Enum):
    """Which label the logits at a position predict."""

    NextToken = "the one at the next position"
    SamePosition = "the one at their own position"
