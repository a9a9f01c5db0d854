"""Programs on a GPU: what the walker queues, when it must wait, and how often a segment is traced."""

import gc
import itertools
import signal
import sys
import threading
from collections import Counter

import numpy as np
import pytest

import graphops
from graphops import Session, nn, ops, placeholder
from graphops import functional as F
from graphops.cuda.tape import queue
from graphops.cuda.tape.writer import GpuWriter
from graphops.steps import uninterrupted


@pytest.fixture
def counts(driver, monkeypatch):
    """How many traces, traced launches, downloads, flushes and replayed graphs there are."""
    counts = Counter()

    def counted(name, function):
        def call(*arguments, **options):
            counts[name] += 1
            return function(*arguments, **options)

        return call

    record = driver.record
    monkeypatch.setattr(driver, "record", lambda launch_all: counted("graphs", record(launch_all)))
    monkeypatch.setattr(driver, "download", counted("downloads", driver.download))
    monkeypatch.setattr(queue.GpuQueue, "_launch", counted("flushes", queue.GpuQueue._launch))
    monkeypatch.setattr(GpuWriter, "finish", counted("traces", GpuWriter.finish))
    monkeypatch.setattr(GpuWriter, "call_blocks", counted("launches", GpuWriter.call_blocks))
    return counts


def as_on_the_cpu(session, fetch, feeds):
    expected = Session(session.graph).run(fetch, feeds)
    np.testing.assert_allclose(session.run(fetch, feeds), expected, rtol=1e-4, atol=1e-5, strict=True)


def test_shape_arithmetic_launches_nothing(session, counts):
    x = placeholder("float32", [None, None])
    size = F.prod(ops.Shape(x).output * 2)
    assert [session.run(size, {x: np.zeros((2, n))}) for n in (3, 5)] == [24, 40]
    assert counts == {"traces": 1}


def test_one_trace_serves_many_sizes(session, counts, rng):
    x = placeholder("float32", [None, None, 2])
    y = F.sum(ops.Softmax(nn.LayerNorm(2)(x) @ np.float32([[1, 2], [3, 4]])).softmax * x, axis=1)
    for shape in [(2, 3, 2), (3, 2, 2), (2, 4, 2), (3, 4, 2)]:
        counts.clear()
        as_on_the_cpu(session, y, {x: rng.normal(size=shape)})
        assert shape == (2, 3, 2) or not counts["traces"]


def test_one_trace_of_an_average_pool_serves_many_sizes(session, counts, rng):
    x = placeholder("float32", [1, None, None, 1])
    y = ops.AvgPool(x, ksize=[1, 3, 2, 1], strides=[1, 1, 1, 1], padding="SAME").output
    for sizes in [(4, 5), (5, 4), (6, 6)]:
        as_on_the_cpu(session, y, {x: rng.normal(size=(1, *sizes, 1))})
    assert counts["traces"] == 1


def test_a_loop_whose_length_follows_from_sizes_is_one_graph(session, counts, rng):
    x = placeholder("float32", [None, None, 2])
    outputs = nn.GRU(2, 2)(x)[0]
    for _ in range(5):
        counts.clear()
        as_on_the_cpu(session, outputs, {x: rng.normal(size=(1, 3, 2))})
    assert counts == {"flushes": 1, "graphs": 1, "downloads": 1}
    as_on_the_cpu(session, outputs, {x: rng.normal(size=(1, 4, 2))})
    assert not counts["traces"]


def test_a_loop_on_data_waits_once_for_each_test(session, counts):
    x = placeholder("float32", [])
    loop = graphops.while_loop(lambda i, y: y < 100, lambda i, y: (i + 1, y * 2), (0, x))
    assert tuple(session.run(loop, {x: 10})) == (4, 160)
    assert counts["downloads"] == 5 + 1


def test_a_queue_that_fills_up_is_flushed_and_grows(session, counts, monkeypatch):
    monkeypatch.setattr(queue, "_FIRST_BYTES", 256)
    x, steps = placeholder("float32", [2]), placeholder("int32", [])
    total = graphops.while_loop(lambda i, y: i < steps, lambda i, y: (i + 1, y + F.astype(i, "float32")), (0, x))[1]
    flushes = []
    for _ in range(3):
        counts.clear()
        assert session.run(total, {x: [0, 1], steps: 12}).tolist() == [66, 67]
        flushes.append(counts["flushes"])
    assert flushes[0] > flushes[-1] == 1


def test_integers_that_overflow_or_divide_by_zero_are_left_to_the_kernels(session, counts):
    a, b = placeholder("int32", []), placeholder("int32", [])
    result = ops.FloorDiv(a * a, b, name="ratio").z
    for value in (3, 4, 2**20 + 1, 2**20 + 2, 2**20 + 3):
        as_on_the_cpu(session, result, {a: value, b: 2})
    assert counts["traces"] == 2
    with pytest.raises(graphops.InvalidArgumentError, match=r"ratio.*zero"):
        session.run(result, {a: 3, b: 0})


def test_a_shape_may_depend_on_what_the_gpu_computes(session):
    x = placeholder("float32", [None])
    head = x[: F.astype(ops.ArgMax(x, 0).output, "int32")] * 2
    assert [session.run(head, {x: each}).tolist() for each in ([1, 2, 9, 3], [9], [1, 2, 3, 9])] == [
        [2, 4],
        [],
        [2, 4, 6],
    ]


def test_a_fault_in_a_loop_names_the_first_bad_index_and_this_calls_sizes(session):
    table, steps = placeholder("float32", [None]), placeholder("int32", [])
    body = lambda i, y: (i + 1, y + ops.GatherV2(table, i * 2, 0, name="lookup").output)  # noqa: E731
    total = graphops.while_loop(lambda i, y: i < steps, body, (0, 0.0))[1]
    assert session.run(total, {table: [1, 2, 3], steps: 2}) == 4
    with pytest.raises(graphops.InvalidArgumentError, match=r"lookup.*holds 6, which is outside \[0, 5\)"):
        session.run(total, {table: [1, 2, 3, 4, 5], steps: 6})
    assert session.run(total, {table: [1, 2, 3], steps: 2}) == 4


def test_an_assertion_in_a_loop_shows_the_data_of_its_own_step(session):
    def body(i, y):
        with graphops.control_dependencies([ops.Assert(y < 7, [i, y + 0.5])]):
            return i + 1, ops.Identity(y * 2).output

    x = placeholder("float32", [])
    with pytest.raises(graphops.InvalidArgumentError, match=r"\b3\b.*8\.5"):
        session.run(graphops.while_loop(lambda i, y: i < 6, body, (0, x)), {x: 1})


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_list_grows_on_the_gpu_and_is_read_at_an_index_that_the_gpu_computes(session, dtype):
    x, unknown = placeholder(dtype, [None]), np.int32(-1)

    def body(i, items, y):
        return i + 1, ops.TensorListPushBack(items, y).output_handle, ops.ConcatV2([y, y + 1], 0).output

    empty = ops.EmptyTensorList(unknown, unknown, element_dtype=dtype).handle
    items = graphops.while_loop(lambda i, *_: i < 6, body, (0, empty, x))[1]
    index = F.astype(ops.ArgMax(x, 0).output, "int32")
    joined = ops.TensorListConcatV2(items, unknown, np.zeros(0, np.int64), element_dtype=dtype)
    fetches = [
        ops.TensorListGetItem(items, index, unknown, element_dtype=dtype).item,
        ops.TensorListLength(items).length * 2,
        joined.tensor,
        joined.lengths,
    ]
    for values in ([1, 5, 2], [1, 2, 5]):
        np.testing.assert_equal(session.run(fetches, {x: values}), Session(session.graph).run(fetches, {x: values}))
    assert not session.explain(fetches, {x: values}).in_python


def test_a_loop_is_profiled_by_its_nodes(session):
    x = placeholder("float32", [2])
    y = graphops.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, ops.Exp(y, name="grow").y), (0, x))[1]
    (step,) = (step for step in session.profile(y, {x: [-1, -2]}, runs=2).steps if step.name.endswith("grow"))
    assert (step.calls, step.bytes) == (3, 3 * 16)
    assert step.seconds > 0


def test_ctrl_c_while_updates_are_launched_leaves_all_of_them_made(session, monkeypatch, request):
    first, second = graphops.variable(np.float32([1, 2])), graphops.variable(np.int32(0))
    step = [first.assign(first * 2), second.assign(second + 1)]
    session.run(step)
    upload_data = queue.GpuQueue._upload_data

    def interrupted(self):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        upload_data(self)

    monkeypatch.setattr(queue.GpuQueue, "_upload_data", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores the signal.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    with pytest.raises(KeyboardInterrupt):
        session.run(step)
    assert (session.variables[first].tolist(), session.variables[second]) == ([4, 8], 2)


def test_updates_that_replay_need_no_thread_and_are_never_parted_from_their_commit(session, driver, monkeypatch):
    """Runs are interrupted ever later, as by Ctrl-C. One variable is replaced, and the other updated in place."""
    if driver.is_simulated:
        pytest.skip("the simulator has no graphs")
    x, moved, count = placeholder("float32", [2]), graphops.variable(np.float32([0, 0])), graphops.variable(0.0)
    step = [moved.assign(ops.Cumsum(x, 0).out), count.assign(count + 1)]
    run, threads, done = session.make_callable(step, [x]), [], []
    start_thread = uninterrupted.start_new_thread
    monkeypatch.setattr(uninterrupted, "start_new_thread", lambda *given: threads.append(start_thread(*given)))

    def advance(calls=None):
        def interrupt(frame, event, argument):
            if event in ("call", "c_return") and next(countdown) == 0:  # where a signal's handler may run
                raise KeyboardInterrupt

        countdown, feed = itertools.count(calls or -1, -1), [session.variables[count] + 1, 0]
        try:
            sys.setprofile(interrupt)
            run(feed)
        except KeyboardInterrupt:
            return False
        finally:
            sys.setprofile(None)
        return True

    for calls in itertools.count(1, 2):
        for _ in range(4):  # A call that fails takes its graphs with it.
            threads.clear()
            advance()
        assert not threads
        before, has_ended = session.variables[count], advance(calls)
        assert session.variables[moved][0] == session.variables[count]
        done.append(session.variables[count] - before)
        if has_ended:
            break
    assert (done[0], done[-2], sorted(done)) == (0, 1, done)


def test_memory_is_returned_without_python_code_in_which_ctrl_c_would_be_lost(driver):
    with driver.in_use():
        address, events = (memory := driver.pool.take(123_456)).address, []
        sys.setprofile(lambda frame, event, argument: events.append(event))
        del memory
        sys.setprofile(None)
        assert "call" not in events
        assert driver.pool.take(123_456).address == address


def test_a_finished_call_keeps_no_feed_and_a_closed_session_no_memory(graph, driver):
    def bytes_in_use():
        with driver.in_use():
            driver.pool.release()
        return driver.pool.nbytes

    gc.collect()
    x, before = placeholder("float32", [None]), bytes_in_use()
    with Session(graph, "cuda") as session:
        first = x[:1] + 1
        session.run(first, {x: np.zeros(2**20, "f4")})
        assert bytes_in_use() - before < 2**20
    assert bytes_in_use() == before
