"""Reading one row of a sequence, as a loop does at each step."""

import numpy as np

from graphops.cpu.convention import DONE, FAULT
from graphops.cpu.dialect import Pointer, Table, copy_bytes


def read_row(
    start: int,
    stop: int,
    rows: Pointer[np.uint8],
    index: Pointer[np.int32],
    row: Pointer[np.uint8],
    length: int,
    nbytes: int,
    culprit: Table,
) -> int:
    if not 0 <= index[0] < length:
        culprit[0] = index[0]
        return FAULT
    copy_bytes(row, rows + index[0] * nbytes, nbytes)
    return DONE
