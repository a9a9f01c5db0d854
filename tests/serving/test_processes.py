"""What a server does to a session: many threads, forks, crashes, and a long life."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphops

MODEL = """
import gc, os, numpy as np, graphops, psutil
from graphops import ops
with graphops.Graph() as graph:
    x, words = graphops.placeholder("float32", [None, None, 4]), graphops.placeholder("string", [None])
    calls = graphops.variable(0.0)
    _, doubled = graphops.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 2), (0, x))
    y = ops.Sum(doubled @ graphops.variable(np.ones((4, 3), "f4")), [0, 1, 2]) + ops.StringToNumber(words)

def answer(session, rows, columns):
    return session.run([y, count], {x: np.ones((rows, columns, 4), "f4"), words: ["1"]})[0][0]

count = calls.assign_add(1)
"""


def test_eight_threads_plan_bind_and_update_on_a_new_session():
    exec(MODEL, model := {})
    session, start = graphops.Session(model["graph"], threads=2), threading.Barrier(8)

    def client(number):
        start.wait()
        return [model["answer"](session, number, columns) for columns in range(50)]

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(client, range(8))), 96 * np.outer(range(8), range(50)) + 1)
    assert session.variables[model["calls"]] == 400


def test_forked_children_go_on_from_a_used_session_and_leave_it_alone(python):
    program = """
session = graphops.Session(graph, threads=2)
answer(session, 100, 100)
for rows in (100, 7):
    if not (child := os.fork()):
        print(answer(session, rows, 100), session.run(-calls), flush=True)  # an old plan, and then a new one
        raise SystemExit
    assert os.waitpid(child, 0)[1] == 0
print(answer(session, 1, 1), session.variables[calls])
"""
    assert python(MODEL + program).splitlines() == ["960001.0 -2.0", "67201.0 -2.0", "97.0 2.0"]


BESIDE_A_THREAD = """
import os, signal, threading, numpy as np, graphops

def in_a_child(work):
    if not (child := os.fork()):
        signal.alarm(60)
        print(work(), flush=True)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize(("first", "step"), [("1.0", "slowly(1.0)"), ("slowly(1.0)", "1.0")], ids=["update", "start"])
def test_a_child_does_not_wait_for_a_run_of_another_thread(python, first, step):
    program = f"""
parent, midway, forked = os.getpid(), threading.Event(), threading.Event()

def stall(x):
    if os.getpid() == parent:
        midway.set()
        forked.wait()
    return x

def slowly(x):
    return graphops.functional.vectorize(stall)(x + 0 * graphops.ops.RandomUniform(np.int32([]), dtype="float32"))

with graphops.Graph() as graph:
    total = graphops.variable({first})
    step = total.assign_add({step})
session = graphops.Session(graph)
(thread := threading.Thread(target=session.run, args=[step], daemon=True)).start()
assert midway.wait(60)
in_a_child(lambda: (session.run(step), session.variables[total])[1])
forked.set()
thread.join()
print(session.variables[total])
"""
    assert python(BESIDE_A_THREAD + program).split() == ["2.0", "2.0"]


def test_a_child_never_inherits_half_an_update_in_place(python):
    program = """
with graphops.Graph() as graph:
    counts = graphops.variable(np.zeros(1 << 23, "f4"))
    step = counts.assign_add(graphops.functional.ones_like(counts))
session = graphops.Session(graph, threads=1)
advance, done = session.make_callable(step), threading.Event()
advance()
(thread := threading.Thread(target=lambda: [advance() for _ in iter(done.is_set, True)], daemon=True)).start()
for _ in range(10):
    in_a_child(lambda: np.ptp(session.variables[counts]))
done.set()
thread.join()
"""
    assert python(BESIDE_A_THREAD + program).split() == ["0.0"] * 10


def growth(python, program):
    """Return by how many bytes the process grows during `work()`, after `settle()`."""
    measure = """
def resident():
    gc.collect()
    return psutil.Process().memory_info().rss

settle()
before = resident()
work()
print(resident() - before)
"""
    return int(python(MODEL + program + measure))


def test_memory_stays_flat_over_100_000_calls(python):
    program = """
session = graphops.Session(graph)
def settle(calls=2_000):
    assert all(answer(session, 2, 3) == 577 for _ in range(calls))
def work():
    settle(100_000)
"""
    assert growth(python, program) < 1 << 20  # The smallest object, lost in each call, would make 1.6 MB.


def test_memory_stays_flat_over_5_000_shapes(python):
    program = """
session = graphops.Session(graph)
def settle(rows=range(130, 100, -1)):
    assert all(answer(session, row, column) == 96 * row * column + 1 for row in rows for column in range(50, 0, -1))
def work():
    settle(range(1, 101))
"""
    assert growth(python, program) < 2 << 20  # Keeping every tape would take over 20 MB.


FILLER = """
import os, signal, sys, graphops, graphops.cpu.compiler.workers
from graphops.cpu.compiler.loader import kernel_counts
graphops.cpu.compiler.workers.MAX_WORKERS, writes_left = 1, int(sys.argv[1])

def die_in_a_write(descriptor, fsync=os.fsync):
    global writes_left
    if not (writes_left := writes_left - 1):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
    fsync(descriptor)

os.fsync = die_in_a_write
with graphops.Graph() as graph:
    x = graphops.placeholder("int32")
    y = x * x
session = graphops.Session(graph, threads=1)
print(flush=True)
sys.stdin.read()
print(session.run(y, {x: [2, 3]}), kernel_counts()[0])
"""


@pytest.fixture
def fill(tmp_path):
    """Start a process on one cache for each count of writes that it has left, where 0 is no limit, all at once."""

    def run(*lives):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        environment = os.environ | {"GRAPHOPS_CACHE_DIR": str(tmp_path)}
        processes = [
            subprocess.Popen([sys.executable, "-c", FILLER, str(n)], env=environment, **options) for n in lives
        ]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.close()
        return [(process.wait(300), process.stdout.read()) for process in processes]

    return run


def test_eight_processes_fill_one_cache_though_some_die_in_a_write(fill):
    outcomes = fill(1, 0, 2, 0, 1, 0, 2, 0)
    killed = [output for status, output in outcomes if status == -signal.SIGKILL]
    assert killed  # On a busy machine, one that starts late may find nothing left to write.
    assert [output[:5] for status, output in outcomes if status == 0] == ["[4 9]"] * (8 - len(killed))
    assert fill(0) == [(0, "[4 9] 0\n")]
