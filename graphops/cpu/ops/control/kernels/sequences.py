"""Moving one row of a sequence, as a loop does at each step."""

import numpy as np

from graphops.cpu.convention import DONE, FAULT
from graphops.cpu.dialect import Pointer, Table, copy_bytes


def move(
    start: int,
    stop: int,
    source: Pointer[np.uint8],
    target: Pointer[np.uint8],
    index: Pointer[np.int32],
    rows: int,
    row_bytes: int,
    writes: bool,
    culprit: Table,
) -> int:
    """Copy a row into the sequence `target` if it `writes`, or else out of the sequence `source`."""
    row = index[0]
    if row < 0 or row >= rows:
        culprit[0] = row
        return FAULT
    if writes:
        target += row * row_bytes
    else:
        source += row * row_bytes
    copy_bytes(target, source, row_bytes)
    return DONE
