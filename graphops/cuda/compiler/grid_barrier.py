"""A barrier for a group of the blocks of a cooperative launch, which all run at once."""

import numpy as np

from graphops.cuda.compiler.dialect import acquire_load, barrier, device, release_add, thread
from graphops.kernels.arguments import Pointer

COUNTER_WORDS = 32
"""Each group's counter has a cache line to itself."""

_WRAP, _BEHIND = (1 << 32) - 1, 1 << 31


@device
def grid_barrier(counters: Pointer[np.uint32], group: int, arrivals: int) -> None:
    """Wait until blocks have arrived here `arrivals` times, and see all that they wrote before. All threads must call.

    The counter is zero at the launch and only grows, so the n-th barrier of m blocks waits for n * m, and a fast block
    may arrive at the next while a slow one still waits. It may wrap.

    In PTX's memory model, the first block barrier orders each thread's writes before thread 0's release. The additions
    are atomic, so the acquire that reads the last of them synchronises with them all. The second block barrier orders
    that before each thread's reads.
    """
    barrier()
    if thread() == 0:
        release_add(counters, group * COUNTER_WORDS, np.uint32(1))
        while (np.int64(acquire_load(counters, group * COUNTER_WORDS)) - arrivals) & _WRAP >= _BEHIND:
            pass
    barrier()
