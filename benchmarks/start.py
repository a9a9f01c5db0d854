"""Whole processes that load one of the models of `models.py` and run it once, beside TensorFlow."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from models import MODELS, export
from timing import command_line, print_row

PROGRAM = """
import sys, numpy, {module}
{load}(sys.argv[1]).signatures["serving_default"](x=numpy.load(sys.argv[2]))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
IN_GRAPHOPS = PROGRAM.format(module="graphops", load="graphops.load")
IN_TENSORFLOW = PROGRAM.format(module="tensorflow", load="tensorflow.saved_model.load")


def process(program, folder):
    """Return its seconds, and its peak memory in MB."""
    command = [sys.executable, "-c", program, folder / "model", folder / "x.npy"]
    environment, start = os.environ | {"GRAPHOPS_CACHE_DIR": str(folder / "kernels")}, time.perf_counter()
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    return time.perf_counter() - start, int(output) / 1024


if __name__ == "__main__":
    options = command_line(__doc__, threads=False).parse_args()
    print_row("model", "empty cache", "filled cache", "TensorFlow", "memory", "TensorFlow's", is_header=True)
    for name, build in MODELS.items():
        model, x = build(np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as path:
            folder = Path(path)
            export(model, folder / "model")
            np.save(folder / "x.npy", x)
            compiling, _ = process(IN_GRAPHOPS, folder)
            rounds = [[process(each, folder) for each in (IN_GRAPHOPS, IN_TENSORFLOW)] for _ in range(options.rounds)]
        (seconds, memory), (peer_seconds, peer_memory) = np.median(rounds, 0)
        times = f"{compiling:.1f} s", f"{seconds:.2f} s", f"{peer_seconds / seconds:.1f}x"
        print_row(name, *times, f"{memory:.0f} MB", f"{peer_memory:.0f} MB")
