"""How time and memory grow at ten times the size, and what a second thread gives on a busy machine. Linux only."""

import multiprocessing
import os
import re
import statistics
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from timing import command_line, median_seconds, positive, print_row, take_turns

import graphops
from graphops import nn, ops

PROCESSES = multiprocessing.get_context("spawn")


def recurrent(layer, steps, batch=8):
    x = graphops.placeholder(np.float32, [None, None, 64])
    return x, layer(64, 128)(x)[0], (batch, steps, 64)


def block_lstm(steps):
    return recurrent(nn.LSTM, steps)


def gru_loop(steps):
    return recurrent(nn.GRU, steps)


def chain(nodes, width=16, rows=1):
    rng = np.random.default_rng(0)
    y = x = graphops.placeholder(np.float32, [rows, width])
    for _ in range(nodes // 2):
        y = ops.Tanh(y @ rng.normal(0, width**-0.5, (width, width)).astype(np.float32))
    return x, y, (rows, width)


GROWING = {"BlockLSTM, {:,} steps": block_lstm, "GRU in a loop, {:,} steps": gru_loop, "chain of {:,} nodes": chain}
THREADED = {
    "BlockLSTM, 100 steps of 32": lambda: recurrent(nn.LSTM, 100, batch=32),
    "GRU in a loop, 100 steps of 32": lambda: recurrent(nn.GRU, 100, batch=32),
    "8 dense layers, 256 x 512": lambda: chain(16, width=512, rows=256),
}


def prepared(build, threads):
    """Return a function for each number of threads, and an input for them."""
    with graphops.Graph() as graph:
        x, y, shape = build()
    functions = {count: graphops.Session(graph, threads=count).make_callable(y, [x]) for count in threads}
    return functions, np.random.default_rng(0).standard_normal(shape, np.float32)


def peak_bytes():
    """`getrusage` would start from the parent's peak."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def costs(build, size, rounds):
    """Return the seconds to the first result and of a later run, and what the size adds to the peak memory."""

    def first_result(size):
        functions, x = prepared(lambda: build(size), [1])
        functions[1](x)
        return functions[1], x

    first_result(4)  # Imports and kernels cost the same at any size.
    before, start = peak_bytes(), time.perf_counter()
    function, x = first_result(size)
    first = time.perf_counter() - start
    return first, statistics.median(median_seconds(function, x) for _ in range(rounds)), peak_bytes() - before


def in_new_process(function, *arguments):
    with PROCESSES.Pool(1) as pool:
        return pool.apply(function, arguments)


def print_growth(size, rounds):
    print_row("workload", "first result", "a run", "added peak memory", is_header=True)
    for label, build in GROWING.items():
        in_new_process(costs, build, 4, 1)  # It fills the kernel cache, since the compiler's memory would hide ours.
        small, large = (in_new_process(costs, build, factor * size, rounds) for factor in (1, 10))
        for factor, (first, run, nbytes) in ((1, small), (10, large)):
            print_row(label.format(factor * size), f"{first:.3g} s", f"{1e3 * run:.3g} ms", f"{nbytes / 1e6:.1f} MB")
        print_row("growth", *(f"{b / a:.1f}x" if a else "" for a, b in zip(small, large, strict=True)))


def spin(cpu, started):
    os.sched_setaffinity(0, [cpu])
    started.set()
    while multiprocessing.parent_process().is_alive():
        sum(range(1_000_000))


@contextmanager
def busy(cpu):
    started = PROCESSES.Event()
    process = PROCESSES.Process(target=spin, args=(cpu, started))
    process.start()
    try:
        if not started.wait(60):
            raise RuntimeError("the busy process did not start")
        yield
    finally:
        process.terminate()
        process.join()


def print_threads(rounds):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        print("Comparing two threads with one takes two CPUs.")
        return
    os.sched_setaffinity(0, cpus)
    print_row("workload", "other core", "one thread", "two threads", "two over one", is_header=True)
    for label, build in THREADED.items():
        functions, x = prepared(build, [1, 2])
        np.testing.assert_array_equal(functions[1](x), functions[2](x))
        for state, neighbour in (("idle", nullcontext()), ("busy", busy(cpus[1]))):
            with neighbour:
                turns = take_turns(functions, x, rounds)
            times = (f"{1e3 * statistics.median(turn[count] for turn in turns):.3g} ms" for count in functions)
            print_row(label, state, *times, f"{statistics.median(turn[2] / turn[1] for turn in turns):.2f}")


if __name__ == "__main__":
    parser = command_line(__doc__, threads=False)
    parser.add_argument("--size", type=positive, default=1000, help="the smaller number of steps and of nodes")
    options = parser.parse_args()
    print_growth(options.size, options.rounds)
    print()
    print_threads(options.rounds)
