"""This CPU's float32 peak: multiply-adds that never leave the registers."""

import ctypes
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from timing import command_line

from graphops.cpu.compiler.loader import link
from graphops.cpu.compiler.object_code import compile_kernel
from graphops.cpu.convention import DONE
from graphops.cpu.device import Cpu
from graphops.cpu.dialect import Pointer, T, fma, full, lanes, load, panel_wide, store

ROWS = 6  # of the kernel's tile
STEPS = 20_000_000  # about 40 ms


def multiply_add(start: int, stop: int, tile: Pointer[T], scale: float, shift: float) -> int:
    """For each unit, set `tile = tile * scale + shift`, in registers. It has six rows of a panel's width."""
    rows = panel_wide(tile)
    width, a, b = lanes(rows), full(rows, scale), full(rows, shift)
    c0, c1, c2 = load(rows), load(rows + width), load(rows + 2 * width)
    c3, c4, c5 = load(rows + 3 * width), load(rows + 4 * width), load(rows + 5 * width)
    for _ in range(start, stop):
        c0, c1, c2 = fma(c0, a, b), fma(c1, a, b), fma(c2, a, b)
        c3, c4, c5 = fma(c3, a, b), fma(c4, a, b), fma(c5, a, b)
    store(rows, c0)
    store(rows + width, c1)
    store(rows + 2 * width, c2)
    store(rows + 3 * width, c3)
    store(rows + 4 * width, c4)
    store(rows + 5 * width, c5)
    return DONE


def fma_peak(threads, rounds):
    """Return the FLOP/s of so many threads at once, in the best round."""
    device, dtype = Cpu(1), np.dtype(np.float32)
    kernel = link(compile_kernel(device.target, multiply_add, {"T": dtype.name}))
    zeros = np.zeros((ROWS, device.target.panel_width(dtype)), dtype)
    call = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3)(kernel.address)
    arguments = struct.pack("qqdd", 0, 1, 0.5, 1.0)  # the two slots whose sum is `tile`, then `scale` and `shift`

    def work(array):
        call(arguments, struct.pack("qq", array.ctypes.data, 0), 0, STEPS, 0)
        assert (array == 2).all()  # the fixed point

    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(rounds):
            start = time.perf_counter()
            list(pool.map(work, [zeros.copy() for _ in range(threads)]))
            times.append(time.perf_counter() - start)
    return threads * STEPS * 2 * zeros.size / min(times)


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    print(f"{fma_peak(options.threads, options.rounds) / 1e9:.1f} GFLOP/s")
