"""The kernel of SequenceBlock. `internal_ops/sequence_blocks.py` says what that op is for."""

import numpy as np

from graphops.cpu.convention import DONE, FAULT
from graphops.cpu.dialect import Pointer, T, Table, copy_bytes


def load_block(
    start: int,
    stop: int,
    sequence: Pointer[np.uint8],
    index: Pointer[T],
    block: Pointer[np.uint8],
    offset: Pointer[np.int32],
    moved: Pointer[np.uint8],
    end: Table,
    length: int,
    span: int,
    runs: int,
    step_bytes: int,
    culprit: Table,
) -> int:
    """Refill the block if the index has left it. The sequence is `runs` runs of `length` steps."""
    step = index[0]
    if step < 0 or step >= length:
        culprit[0] = step
        return FAULT
    has_left = step < end[0] - span or step >= end[0]
    if has_left:
        end[0] = min(step - step % span + span, length)
        for run in range(runs):
            source = sequence + (run * length + end[0] - span) * step_bytes
            copy_bytes(block + run * span * step_bytes, source, span * step_bytes)
    offset[0], moved[0] = step - (end[0] - span), 1 if has_left else 0
    return DONE
