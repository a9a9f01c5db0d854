"""The whole check of a real GPU, the most important things first.

    ops       check_op for every op that runs there
    shapes    all the workloads below, and odd shapes that take the kernels' other paths, against PyTorch in float64
    lstm      BlockLSTMV2 beside cuDNN, forward and with all gradients
    products  on cuBLAS and on graphops's own kernel
    models    CNNs, transformers and training steps beside eager PyTorch

TF32 is off unless a row names it. Each result is checked before it is timed. Each section has a share of the time,
and what it leaves undone is taken up at the end. The status is 1 if anything fails, is skipped or misses its target.
It needs only this checkout, numba-cuda and PyTorch, and keeps its kernels in build/kernels.
"""

import os
import re
import sys
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from on_gpu import machine
from on_gpu.workers import Workers
from timing import command_line, positive, print_row

from graphops.testing.inventory import gpu_ops

SHARES = {"ops": 35, "shapes": 28, "lstm": 12, "products": 11, "models": 14}
TIMED = ("lstm", "products", "models")
FIRST_OPS = (
    *("BlockLSTMV2", "BlockLSTMExactGrad", "MatMul", "BatchMatMulV2", "Conv2D", "Conv2DBackpropInput"),
    *("Conv2DBackpropFilter", "Softmax", "Sum", "Mean", "Max", "AddV2", "Mul", "Relu", "Tanh", "Cast", "Transpose"),
    *("GatherV2", "ConcatV2", "StridedSlice", "MaxPool", "AvgPool", "Einsum", "DepthwiseConv2dNative", "Cumsum"),
)


def cases_of(section, shrink):
    from on_gpu import cases  # Ops are checked before PyTorch is imported, so graphops must find its libraries itself.

    families = {"lstm": [cases.lstms], "products": [cases.products], "models": [cases.models]}
    families["shapes"] = [cases.models, cases.lstms, cases.products, cases.edges]
    return {name: case for family in families[section] for name, case in family(lambda size: -(-size // shrink))}


def run_case(section, name, options):
    """Return the cells of a row, and whether the case reaches its target."""
    from on_gpu import races

    case = cases_of(section, options.shrink)[name]
    if section not in TIMED:
        return [f"{races.run(case, options.peer)[0]:.0e}"], True
    error, ours, theirs, lead = races.run(case, options.peer, options.rounds)
    target = f"{case.target}x" + ": MISSED" * (lead < case.target) if case.target else ""
    return [
        f"{error:.0e}",
        f"{1e3 * ours:.3g} ms",
        f"{1e3 * theirs:.3g} ms",
        f"{lead:.2f}x",
        target,
    ], lead >= case.target


def run_exchange(options):
    from on_gpu import races

    races.exchange(options.peer)
    return ["0"], True


def run_op(name):
    return [machine.check(name).partition(": ")[2]], True


def tasks_of(section, options):
    if section == "ops":
        tasks = {name: partial(run_op, name) for name in [*FIRST_OPS, *(op.type for op in gpu_ops())]}
    else:
        tasks = {name: partial(run_case, section, name, options) for name in cases_of(section, options.shrink)}
    if section == "shapes":
        tasks = {"exchange of arrays with PyTorch": partial(run_exchange, options)} | tasks
    return {name: task for name, task in tasks.items() if options.only.search(name)}


class Survey:
    """The sections' progress. Checks share the processes, since compiling takes most of their time."""

    def __init__(self, workers, options):
        self._workers, self._options, self._start = workers, options, time.monotonic()
        self._deadline = self._start + options.seconds
        self._left, self._passed, self._failed, self._missed = {}, [], [], []

    def describe_machine(self):
        print(machine.describe_software())
        tasks = {name: partial(machine.describe_library, name) for name in ("cublas", "cudnn")}
        for name, description, failure in self._workers.run({"GPU": machine.describe_gpu} | tasks, 1, self._deadline):
            if failure and name == "GPU":
                sys.exit(f"The GPU cannot be opened.\n{failure}")
            if failure:
                self._failed.append(name)
            print(description or f"{name} FAILED\n{failure}")

    def run(self, sections):
        """Give each section its share of the time that is left when it starts."""
        for number, section in enumerate(sections):
            share = SHARES[section] / sum(SHARES[later] for later in sections[number:])
            self._run_section(section, share * (self._deadline - time.monotonic()))

    def unfinished(self):
        return [section for section, tasks in self._left.items() if tasks]

    def summarize(self):
        """Return whether all is well."""
        print(f"\n{len(self._passed)} passed in {self._elapsed():.0f} s")
        skipped = {f"Skipped for lack of time, in {section}": list(tasks) for section, tasks in self._left.items()}
        problems = {"Failed": self._failed, "Missed the target": self._missed} | skipped
        for problem, names in problems.items():
            if names:
                print(f"{problem} ({len(names)}): {'; '.join(names)}")
        return bool(self._passed) and not any(problems.values())

    def _elapsed(self):
        return time.monotonic() - self._start

    def _run_section(self, section, seconds):
        deadline = time.monotonic() + seconds
        if section not in self._left:  # What has failed its check is not timed.
            tasks = tasks_of(section, self._options)
            self._left[section] = {name: task for name, task in tasks.items() if name not in self._failed}
        if not (left := self._left[section]) or seconds <= 0:
            return
        print(f"\n## {section}: {len(left)} to go at {self._elapsed():.0f} s\n")
        times = ["graphops", "PyTorch", "lead", "target"] * (section in TIMED)
        print_row(section, "check_op" if section == "ops" else "error", *times, is_header=True)
        processes = 1 if section in TIMED else self._options.processes
        for name, result, failure in self._workers.run(left, processes, deadline):
            del left[name]
            if failure:
                self._failed.append(name)
                print(f"{name} FAILED\n{failure[-2500:]}")
            else:
                cells, reaches_target = result
                (self._passed if reaches_target else self._missed).append(name)
                print_row(name, *cells)
        for name in list(left)[:1]:  # It was cut short. If it hangs, it must not hold up the others a second time.
            left[name] = left.pop(name)


def parse_options():
    parser = command_line(__doc__, threads=False, rounds=5)
    add = parser.add_argument
    add("--section", action="append", choices=SHARES, help="can be repeated; the default is all")
    add("--only", type=re.compile, default="", metavar="PATTERN", help="of the names of the rows to run")
    add("--seconds", type=positive, default=460, help="for everything")
    add("--seconds-each", type=positive, default=150, help="after which one row counts as hung")
    add("--processes", type=positive, default=min(16, len(os.sched_getaffinity(0))), help="for the checks")
    add("--stand-in", action="store_true", help="rehearse on the tests' stand-in for a GPU, beside PyTorch on the CPU")
    add("--shrink", type=positive, default=1, metavar="FACTOR", help="divide the workloads' sizes by this")
    options = parser.parse_args()
    options.peer = "cpu" if options.stand_in else "cuda"
    return options


def main():
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    os.environ.setdefault("GRAPHOPS_CACHE_DIR", str(machine.CHECKOUT / "build/kernels"))
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    workers = Workers(partial(machine.prepare, options.stand_in), options.seconds_each)
    survey = Survey(workers, options)
    survey.describe_machine()
    survey.run([section for section in SHARES if section in (options.section or SHARES)])
    survey.run(survey.unfinished())
    return int(not survey.summarize())


if __name__ == "__main__":
    sys.exit(main())
