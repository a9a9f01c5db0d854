"""The benchmarks of a GPU must work at the first try on one, so they are rehearsed."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from graphops.cuda.compiler.dialect import IS_SIMULATED

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"

pytestmark = pytest.mark.skipif(IS_SIMULATED, reason="they bring their own stand-in, so one run is enough")


def rehearse(*options):
    command = [sys.executable, BENCHMARKS / "gpu.py", "--stand-in", "--processes", "1", *options]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    return run.returncode, run.stdout + run.stderr


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from on_gpu.workers import Workers

    return partial(Workers, int)


def test_a_task_that_fails_or_crashes_costs_only_its_own_process(workers):
    tasks = {"first": os.getpid, "second": os.getpid, "raises": partial(int, "x"), "third": os.getpid}
    tasks |= {"crashes": partial(signal.raise_signal, signal.SIGKILL), "last": os.getpid}
    ended = {outcome.name: outcome for outcome in workers(60).run(tasks, 1, float("inf"))}
    assert "ValueError" in ended["raises"].failure
    assert "status -9" in ended["crashes"].failure
    assert ended["first"].result == ended["second"].result != ended["third"].result != ended["last"].result


def test_a_task_that_hangs_fails_and_one_that_meets_the_deadline_is_left(workers):
    tasks = {"sleeps": partial(time.sleep, 60)}
    assert list(workers(0.2).run(tasks, 1, float("inf"))) == [("sleeps", None, "It hangs, or is too slow.")]
    assert not list(workers(60).run(tasks, 1, time.monotonic() + 0.2))


def test_a_row_that_outlasts_its_section_goes_last_in_the_next_turn(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    import gpu

    monkeypatch.setattr(gpu, "tasks_of", lambda section, options: dict.fromkeys(["hangs", "ends"]))
    started = []

    def run(tasks, processes, deadline):
        started.append(next(iter(tasks)))
        return []

    survey = gpu.Survey(SimpleNamespace(run=run), SimpleNamespace(seconds=60))
    survey.run(["lstm"])
    survey.run(survey.unfinished())
    assert started == ["hangs", "ends"]


def test_ops_are_checked_without_pytorch():
    status, output = rehearse("--section", "ops", "--only", "^Neg$")
    assert status == 0, output
    assert "| Neg | " in output


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is the peer")
def test_a_workload_is_checked_and_timed():
    status, output = rehearse("--section", "lstm", "--only", "100,1,64,128 with", "--shrink", "8", "--rounds", "1")
    (row,) = (line for line in output.splitlines() if line.startswith("| LSTM"))
    assert status == ("MISSED" in row), output
    assert row.count(" ms |") == 2
