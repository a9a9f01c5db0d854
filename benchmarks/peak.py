"""This CPU's float32 peak: multiply-adds that never leave the registers."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from timing import command_line

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.device import Cpu

ROWS = 6  # of the kernel's tile
STEPS = 20_000_000  # about 40 ms


def fma_peak(threads, rounds):
    """Return the FLOP/s of so many threads at once, in the best round."""
    device, dtype = Cpu(1), np.dtype(np.float32)
    kernel = load_kernel(device.target, "tape.peak.multiply_add", T=dtype)
    zeros = np.zeros((ROWS, device.target.panel_width(dtype)), dtype)
    writer = device.new_tape()
    tile = writer.input(zeros, known=False)
    writer.call(kernel, STEPS, tile=tile, scale=0.5, shift=1.0)
    tape = writer.finish([])

    def work(array):
        tape.run([array], [], None)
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
