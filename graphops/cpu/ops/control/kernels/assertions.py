"""The kernel of Assert, which reports a fault if its condition is false."""

import numpy as np

from graphops.cpu.convention import DONE, FAULT
from graphops.cpu.dialect import Pointer, Table


def require(start: int, stop: int, condition: Pointer[np.uint8], culprit: Table) -> int:
    return DONE if condition[0] else FAULT
