"""The whole check of a real GPU: `check_op` for every kernel, and then BlockLSTMV2 beside cuDNN.

It needs only this checkout, numba-cuda and PyTorch. It reports each failure and goes on, and exits with 1 if there
was any. Products go to cuBLAS only if nvmath-python is there too.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from timing import command_line, positive, print_row, take_turns

sys.path.insert(0, str(Path(__file__).parents[1]))

import graphops
from graphops.testing import check_op
from graphops.testing.inventory import gpu_ops

SHAPES = ["100,1,64,128", "100,1,256,512", "100,16,128,256", "50,64,256,512", "200,32,32,64"]
SECONDS_PER_OP = 180


def check(name, driver):
    """The samples are too small for the tiled product and for a launch at each step, so a second pass forces those."""
    from graphops.cuda.ops.nn import lstm

    if not find_spec("ml_dtypes"):
        sys.modules["ml_dtypes"] = SimpleNamespace(bfloat16=np.float16)
    print(check_op(name, device="cuda"))
    if any(dict(design.options).get("weighs") for design in driver.kernels):
        driver.processors, driver.blas, lstm.MOST_CELLS = 1, None, 2
        print(check_op(name, device="cuda"))


def failure_of(name):
    """Check an op in a process of its own, since a kernel that strays spoils its context."""
    try:
        run = subprocess.run(
            [sys.executable, __file__, "--op", name], capture_output=True, text=True, timeout=SECONDS_PER_OP
        )
    except subprocess.TimeoutExpired:
        return f"It took more than {SECONDS_PER_OP} s."
    return (run.stderr[-3000:] or f"It ended with status {run.returncode}.") if run.returncode else None


def check_kernels(processes):
    """Return the number of ops that fail. Compiling takes most of the time, so processes share them."""
    names, failures, start = [op.type for op in gpu_ops()], 0, time.perf_counter()
    with ThreadPoolExecutor(processes) as pool:
        for name, failure in zip(names, pool.map(failure_of, names), strict=True):
            if failure:
                failures += 1
                print(f"{name} FAILED\n{failure}", flush=True)
    print(f"{len(names) - failures} of {len(names)} ops pass check_op, in {time.perf_counter() - start:.0f} s\n")
    return failures


def lstm_functions(torch, steps, batch, inputs, cells):
    """Both take and give arrays on the GPU, and wait for their result."""
    layer = torch.nn.LSTM(inputs, cells).eval().cuda()
    w_x, w_h, b_x, b_h = (parameter.cpu().numpy() for parameter in layer.parameters())
    state, unused = np.zeros((batch, cells), np.float32), np.zeros(cells, np.float32)
    with graphops.Graph() as graph:
        x = graphops.placeholder(np.float32, [steps, batch, inputs])
        lstm = graphops.ops.BlockLSTMV2(
            steps, x, state, state, np.hstack([w_x, w_h]).T, unused, unused, unused, b_x + b_h
        )

    def in_cudnn(x):
        h = layer(x)[0]
        torch.cuda.synchronize()
        return h

    ours = graphops.Session(graph, "cuda").make_callable(lstm.h, [x], keep_on_device=True)
    return {"graphops": ours, "cuDNN": in_cudnn}


def race(torch, sizes, rounds):
    steps, batch, inputs, cells = map(int, sizes.split(","))
    functions, x = lstm_functions(torch, steps, batch, inputs, cells), torch.randn(steps, batch, inputs).cuda()
    for _ in range(3):  # The later runs replay a graph.
        torch.testing.assert_close(
            torch.from_dlpack(functions["graphops"](x)), functions["cuDNN"](x), atol=2e-5, rtol=0
        )
    turns = take_turns(functions, x, rounds)
    times = (f"{1e3 * statistics.median(turn[name] for turn in turns):.3g} ms" for name in functions)
    print_row(sizes, *times, f"{statistics.median(turn['cuDNN'] / turn['graphops'] for turn in turns):.2f}x")


def time_lstms(rounds):
    """Return the number of shapes that fail."""
    import torch

    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    print_row("T,B,I,H", "graphops", "cuDNN", "lead", is_header=True)
    failures = 0
    for sizes in SHAPES:
        try:
            race(torch, sizes, rounds)
        except Exception:
            failures += 1
            print(f"{sizes} FAILED\n{traceback.format_exc(limit=-3)}", flush=True)
    return failures


def main():
    parser = command_line(__doc__, threads=False)
    parser.add_argument("--processes", type=positive, default=min(16, len(os.sched_getaffinity(0))))
    parser.add_argument("--op", help="only check this op")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("GRAPHOPS_CACHE_DIR", cache)
        driver = graphops.Session(graphops.Graph(), "cuda").planning.device.driver
        if options.op:
            check(options.op, driver)
            return 0
        if not find_spec("ml_dtypes"):
            print("Without ml_dtypes, the samples in bfloat16 are checked in float16.")
        print(f"A GPU with {driver.processors} processors, {'with' if driver.blas else 'without'} cuBLAS")
        return int(check_kernels(options.processes) + time_lstms(options.rounds) > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except graphops.FailedPreconditionError as error:
        sys.exit(str(error))
