import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphops
from graphops import functional as F
from graphops import ops
from graphops.cpu.processors import usable_processors
from ops_registry.core.limits import memory

PROGRAM = """
import os, threading, time
import numpy as np
import graphops

with graphops.Graph() as graph:
    x = graphops.placeholder("float32", [256, 256])
    y = x @ np.eye(256, dtype="f4")
run = graphops.Session(graph, threads=3).make_callable(y, [x])
values = np.random.default_rng(0).standard_normal((256, 256), "f4")
workers = lambda: sum(thread.name.startswith("graphops-worker") for thread in threading.enumerate())
assert (run(values) == values).all() and workers() == 2
"""


@pytest.fixture
def network(graph, rng):
    """Large ops of several kinds, and two loops that do not need each other."""

    def weights(*shape):
        return rng.standard_normal(shape, "f4") / np.float32(np.sqrt(np.prod(shape[:-1])))

    x = graphops.placeholder(np.float32, [None, 24, 24, 8])
    y = ops.Relu(ops.Conv2D(x, weights(3, 3, 8, 40), strides=[1, 1, 1, 1], padding="SAME"))
    y = ops.DepthwiseConv2dNative(y, weights(3, 3, 40, 1), strides=[1, 1, 1, 1], padding="SAME")
    y = ops.Conv2DBackpropInput(ops.Shape(y), weights(3, 3, 40, 40), y, strides=[1, 1, 1, 1], padding="SAME")
    y = ops.MaxPool(y, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
    y = ops.Softmax(ops.Reshape(y, [-1, 480]) @ weights(480, 300)).softmax * 100

    def loop(u):
        return graphops.while_loop(lambda i, _: i < 20, lambda i, h: (i + 1, F.tanh(h @ u) + y), (0, y))[1]

    return x, [loop(weights(300, 300)), loop(weights(300, 300)), F.sum(y, axis=0)]


@pytest.mark.parametrize("batch", [1, 5])
def test_no_bit_depends_on_the_number_of_threads(graph, network, rng, batch):
    x, fetches = network
    feeds = {x: rng.standard_normal((batch, 24, 24, 8), "f4")}
    alone = graphops.Session(graph, threads=1).run(fetches, feeds)
    for threads in (2, 3, 7):
        session = graphops.Session(graph, threads=threads)
        for _ in range(3):
            np.testing.assert_equal(session.run(fetches, feeds), alone)


@pytest.mark.parametrize(
    "sizes", [(30, 1, 20, 300), (9, 5, 16, 130), (7, 16, 8, 100), (5, 40, 64, 70), (3, 200, 8, 24)]
)
def test_nor_does_one_of_an_lstm(graph, rng, sizes):
    steps, batch, inputs, cells = sizes
    x, state = rng.standard_normal((steps, batch, inputs), "f4"), rng.standard_normal((batch, cells), "f4")
    w, peephole = rng.standard_normal((inputs + cells, 4 * cells), "f4") / 15, rng.standard_normal(cells, "f4")
    fed = graphops.placeholder(np.float32, x.shape)
    lstm = ops.BlockLSTMV2(steps - 1, fed, state, state, w, peephole, peephole, peephole, w[0], use_peephole=True)
    alone = graphops.Session(graph, threads=1).run(lstm, {fed: x})
    for threads in (2, 5):
        np.testing.assert_equal(graphops.Session(graph, threads=threads).run(lstm, {fed: x}), alone)


def test_more_callers_than_the_pool_has_jobs(graph, network, rng):
    x, fetches = network
    run, start = graphops.Session(graph, threads=2).make_callable(fetches, [x]), threading.Barrier(8)
    batches = [rng.standard_normal((2, 24, 24, 8), "f4") for _ in range(8)]
    expected = list(map(run, batches))

    def client(batch):
        start.wait()
        return [run(batch) for _ in range(5)]

    with ThreadPoolExecutor(8) as clients:
        for results, wanted in zip(clients.map(client, batches), expected, strict=True):
            np.testing.assert_equal(results, [wanted] * 5)


def test_a_fault_in_a_branch_names_its_own_node_and_value(graph):
    table, offsets = np.arange(9, dtype="f4"), graphops.placeholder(np.int32, [2])

    def loop(offset, name):
        def body(i, total):
            return i + 1, total + ops.GatherV2(table, i + offset, 0, name=name).output

        return graphops.while_loop(lambda i, _: i < 5, body, (0, 0.0))[1]

    totals, session = [loop(offsets[0], "left"), loop(offsets[1], "right")], graphops.Session(graph, threads=2)
    for fed, message in (([20, 0], "left.*20"), ([0, 30], "right.*30")):
        with pytest.raises(graphops.InvalidArgumentError, match=message):
            session.run(totals, {offsets: fed})
    assert session.run(totals, {offsets: [0, 4]}) == [10, 30]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux")  # noqa: PTH112
def test_idle_workers_sleep(python):
    check = """
def is_asleep(thread):
    return open(f"/proc/self/task/{thread.native_id}/stat").read().rpartition(") ")[2][0] == "S"

while not all(is_asleep(thread) for thread in threading.enumerate() if thread.name.startswith("graphops-worker")):
    time.sleep(0.01)
print((run(values) == values).all())
"""
    assert python(PROGRAM + check) == "True"


def test_a_forked_child_gets_workers_of_its_own(python):
    check = """
if not (child := os.fork()):
    os._exit(not ((run(values) == values).all() and workers() == 2))
print(os.waitpid(child, 0)[1], (run(values) == values).all())
"""
    assert python(PROGRAM + check) == "0 True"


def quota(folder, processors):
    """Return the files of a group of version 1."""
    return {f"{folder}/cpu.cfs_quota_us": f"{processors}00000", f"{folder}/cpu.cfs_period_us": "100000"}


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(f"{text}\n"))


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/pod/box", {"pod/cpu.max": "50000 100000", "pod/box/cpu.max": "400000 100000"}, 1),
        ("0::/not/mounted", {"cpu.max": "400000 100000"}, 4),
        ("4:cpu,cpuacct:/", quota("cpu,cpuacct", 2), 2),
        ("4:cpuacct,cpu:/docker/box", quota("cpu,cpuacct", 2), 2),
        ("4:cpu,cpuacct:/", quota("cpuacct,cpu", 2), 2),
        ("4:cpuacct,cpu:/", quota("cpu", 2), 2),
        ("5:cpuset:/other\n4:cpu:/own\n0::/other", quota("cpu/own", 3) | quota("cpu/other", 1), 3),
        ("0::/caf\udce9:1", {"caf\udce9:1/cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": ""}, 16),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
    ],
)
def test_the_default_respects_affinity_and_control_groups(tmp_path, monkeypatch, membership, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(16)), raising=False)
    write_files(tmp_path, {"proc/self/cgroup": membership})
    write_files(tmp_path / "sys/fs/cgroup", files)
    assert usable_processors(tmp_path) == expected


@pytest.mark.parametrize(
    ("membership", "mount", "files"),
    [
        ("4:cpuacct,cpu:/job", "/ /cgroup/time rw - cgroup none rw,cpu,cpuacct", quota("cgroup/time/job", 2)),
        ("4:cpu:/docker/box/job", "/docker/box /cg ro master:9 - cgroup cgroup rw,cpu", quota("cg/job", 2)),
        ("4:cpu:/", "/docker/box /cg ro - cgroup cgroup rw,cpu", quota("cg", 2)),
        ("0::/a b/job", r"/a\040b /c\040g rw - cgroup2 cgroup2 rw", {"c g/job/cpu.max": "200000 100000"}),
    ],
)
def test_a_control_group_is_found_wherever_it_is_mounted(tmp_path, monkeypatch, membership, mount, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(16)), raising=False)
    mounts = f"20 1 8:1 / / rw - ext4 /dev/sda1 rw\n37 20 0:33 {mount}"
    write_files(tmp_path, {"proc/self/cgroup": membership, "proc/self/mountinfo": mounts, **files})
    assert usable_processors(tmp_path) == 2


def test_a_memory_limit_is_found_in_a_hierarchy_with_other_controllers(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    write_files(tmp_path, {"proc/self/cgroup": "4:memory,hugetlb:/job"})
    files = {"memory.limit_in_bytes": 1 << 27, "memory.usage_in_bytes": 0, "memory.stat": ""}
    write_files(tmp_path / "sys/fs/cgroup/hugetlb,memory/job", files)
    with pytest.raises(graphops.ResourceExhaustedError, match="the control group"):
        memory.require_memory(1 << 28, "an array")
