"""A CUDA graph replays whatever the addresses of a call's feeds, variables and results."""

import ctypes
import gc
from collections import Counter
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import graphops
from graphops import Session, nn, ops, placeholder
from graphops import functional as F
from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.driver import libraries
from graphops.cuda.tape import fixed_buffers, queue
from graphops.nn import LstmState

CALLS = 40
assert_close = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)


@pytest.fixture
def counts(driver, monkeypatch):
    """How many graphs are recorded, how many flushes there are and replay one, and how many copies are made."""
    counts = Counter()

    def counted(name, function):
        def call(*arguments):
            counts[name] += 1
            return function(*arguments)

        return call

    record = counted("recordings", driver.record)
    monkeypatch.setattr(driver, "record", lambda launch_all: counted("graphs", record(launch_all)))
    copy = driver.copy

    def counted_copy(target, source, nbytes):
        counts["copies"] += driver.holds(target) and driver.holds(source)
        copy(target, source, nbytes)

    monkeypatch.setattr(driver, "copy", counted_copy)
    monkeypatch.setattr(queue.GpuQueue, "_launch", counted("flushes", queue.GpuQueue._launch))
    return counts


@pytest.fixture
def replayed(counts):
    """Make the calls, check that all but two launch nothing but graphs, of which few are recorded, and keep results."""

    def replayed(call, graphs=1):
        results, replays = [], 0
        for number in range(CALLS):
            counts["graphs"] = counts["flushes"] = 0
            results.append(call(number))
            replays += counts["graphs"] == counts["flushes"] > 0
        assert replays >= CALLS - 2
        assert counts["recordings"] <= graphs
        return results

    return replayed


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """Have tiny arrays treated as small ones are, and then as large ones are."""
    if request.param == "large":
        monkeypatch.setattr(fixed_buffers, "_SMALL_BYTES", 0)
        monkeypatch.setattr("graphops.runtime.execution.cells.WORTH_TAKING", 0)
        monkeypatch.setattr("graphops.runtime.execution.cells._SMALLEST_BUFFER", 0)


@pytest.fixture
def on_gpu(driver):
    return lambda array: DeviceArray.mirroring(driver, np.float32(array)).copy()


@pytest.fixture
def batches(rng):
    return rng.normal(size=(CALLS, 4)).astype("f4")


def two_launches(x, y):
    return ops.Cumsum(x - 2 * y, 0).out if isinstance(x, graphops.Tensor) else np.cumsum(x - 2 * y, -1)


@pytest.fixture
def function(session):
    x, y = placeholder("float32", [None]), placeholder("float32", [None])
    return session.make_callable(two_launches(x, y), [x, y], keep_on_device=True)


def test_kept_results(function, replayed, on_gpu, driver, batches, any_size):
    x, y = on_gpu(batches[0]), on_gpu(batches[1])

    def call(number):
        with driver.in_use():
            driver.upload(x.address, batches[number])
        return function(x, y)

    assert_close(replayed(call), two_launches(batches, batches[1]))


@pytest.mark.parametrize(
    "order", [np.arange(CALLS), np.arange(CALLS) % 20, np.arange(CALLS) // 2], ids=["new", "turns", "twice"]
)
def test_batches_on_the_gpu(function, replayed, on_gpu, batches, order):
    feeds = list(map(on_gpu, batches))
    results = replayed(lambda number: function(feeds[order[number]], feeds[0]), graphs=2)
    assert_close(results, two_launches(batches[order], batches[0]))


def test_each_feed_at_a_new_address_of_another_library(function, replayed, on_gpu, batches, any_size):
    feeds = [on_gpu(batch) for batch in batches]
    feeds = [SimpleNamespace(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__) for x in feeds]
    results = replayed(lambda number: function(feeds[number], feeds[~number]))
    assert_close(results, two_launches(batches, batches[::-1]))


def test_one_array_on_the_host_that_is_refilled(function, replayed, batches, any_size):
    x = np.empty(4, "f4")

    def call(number):
        x[:] = batches[number]
        return function(x, batches[0])

    assert_close(replayed(call), two_launches(batches, batches[0]))


def test_feeds_that_are_each_other_or_former_results(function, replayed, on_gpu, any_size):
    expected, results = [np.float32([1, -1])], [on_gpu([1, -1])]

    def call(number):
        other = -1 if number % 3 else number // 2
        expected.append(two_launches(expected[-1], expected[other]))
        results.append(function(results[-1], results[other]))

    replayed(call)
    assert_close(results, expected)


def test_a_variable_that_a_run_replaces(session, replayed, any_size):
    total, zeros = graphops.variable(np.float32([1, 0])), graphops.variable(np.float32([0, 0]))
    step = [after := two_launches(total.as_tensor(), zeros), total.assign(after)]
    results = replayed(lambda number: session.run(step, keep_on_device=True)[0])
    assert_close(results, [[1, number + 1] for number in range(CALLS)])


def test_a_variable_that_is_set_before_each_call(session, replayed, batches, any_size):
    x, weights = placeholder("float32", [4]), graphops.variable(batches[0])
    run = session.make_callable(two_launches(x, weights * x), [x], keep_on_device=True)

    def call(number):
        session.variables[weights] = batches[number]
        return run(batches[0])

    assert_close(replayed(call), two_launches(batches[0], batches * batches[0]))


def test_training_with_kept_losses(session, replayed, on_gpu, batches):
    x, weights = placeholder("float32", [4]), graphops.variable(batches[0])
    loss = F.sum(F.square(weights - x))
    step, host, feeds = [loss, nn.SGD(0.1).minimize(loss)], Session(session.graph), list(map(on_gpu, batches))
    losses = replayed(lambda number: session.run(step, {x: feeds[number]}, keep_on_device=True)[0], graphs=2)
    assert_close(losses, [host.run(step, {x: batch})[0] for batch in batches])
    assert_close(session.variables[weights], host.variables[weights])


def test_updates_in_place_reach_a_variable_that_has_moved(session):
    total = graphops.variable(np.float32([1, 2]))
    step, clones = total.assign(total * 2), []
    for _ in range(4):
        clones.append(session.clone())
        session.run(step)
    assert [each.run(total)[0] for each in (*clones, session)] == [1, 2, 4, 8, 16]


def test_a_stream_of_lstm_states(session, replayed, batches):
    x, before = placeholder("float32", [1, 1, 4]), LstmState.placeholders([1, 1, 1])
    after = nn.LSTM(4, 1)(x, before)[1]
    advance, host = session.make_callable(after, [x, before], keep_on_device=True), Session(session.graph)
    states, expected = [LstmState.initial([1, 1, 1], device="cuda")], LstmState.initial([1, 1, 1])
    replayed(lambda number: states.append(advance(batches[number][None, None], states[-1])))
    for batch, state in zip(batches, states[1:], strict=True):
        expected = host.run(after, {x: batch[None, None], before: expected})
        assert_close(state.unpack(), expected.unpack())


def test_a_loop_that_reads_a_feed_and_starts_from_it(session, replayed, on_gpu, batches, any_size):
    x = placeholder("float32", [None])
    y = graphops.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, x - 2 * y), (0, x))[1]
    run, feeds = session.make_callable(y, [x], keep_on_device=True), list(map(on_gpu, batches))
    assert_close(replayed(lambda number: run(feeds[number])), -5 * batches)


def test_segments_around_a_node_on_the_cpu(session, replayed, on_gpu, batches, any_size):
    x = placeholder("float32", [4])
    best = ops.TopKV2(-x, 4).values
    run, feeds = session.make_callable(best - 2 * x, [x], keep_on_device=True), list(map(on_gpu, batches))
    assert_close(replayed(lambda number: run(feeds[number]), graphs=2), -np.sort(batches) - 2 * batches)


def test_a_replayed_graph_reports_a_fault_in_this_calls_feed(session, driver):
    table, index = placeholder("float32", [3]), placeholder("int32", [1])
    run = session.make_callable(ops.GatherV2(table, index, 0), [table, index])
    feeds = [DeviceArray.mirroring(driver, np.int32([number])).copy() for number in range(4)]
    assert [run([4, 5, 6], feed)[0] for feed in feeds[:3]] == [4, 5, 6]
    with pytest.raises(graphops.InvalidArgumentError, match="holds 3"):
        run([4, 5, 6], feeds[3])


@pytest.mark.parametrize("kept", [lambda x: x, DeviceArray.view, DeviceArray.__dlpack__])
def test_results_are_not_copied_while_each_is_dropped_before_the_next_call(function, counts, batches, kept):
    for batch in batches[:3]:
        counts.clear()
        assert_close(function(batch, batch), two_launches(batch, batch))
    assert not counts["copies"]
    result = kept(function(batches[0], batches[0]))
    function(batches[1], batches[1])
    assert counts["copies"] == 1
    assert_close(function(result, batches[2]), two_launches(two_launches(batches[0], batches[0]), batches[2]))


def test_feeds_that_change_their_size(function, on_gpu):
    for size in (2, 3, 130, 2, 130, 130, 0, 2):
        x = np.arange(size, dtype="f4")
        assert_close(function(on_gpu(x), x), two_launches(x, x))


def test_arrays_that_stop_moving_are_no_longer_copied(function, counts, on_gpu, batches, monkeypatch):
    monkeypatch.setattr(fixed_buffers, "_SETTLING_CALLS", 3)
    feeds, copies = list(map(on_gpu, batches[:3])), []
    for number in (0, 1, 0, 1, 0, 1, 2, 0):
        counts.clear()
        assert_close(function(feeds[number], feeds[0]), two_launches(batches[number], batches[0]))
        copies.append(counts["copies"])
    assert copies == [1, 1, 1, 1, 0, 0, 0, 1]  # The first is a result's.


@pytest.mark.parametrize("any_size", ["large"], indirect=True)
def test_arrays_whose_copies_would_cost_more_than_the_launches_are_not_copied(
    function, counts, on_gpu, batches, any_size, monkeypatch
):
    monkeypatch.setattr(fixed_buffers, "_BYTES_PER_CALL", 0)
    monkeypatch.setattr(fixed_buffers, "_BYTES_PER_LAUNCH", 1)
    results = [function(feed, feed) for feed in list(map(on_gpu, batches[:4]))]
    assert not counts["copies"]
    assert_close(results, two_launches(batches[:4], batches[:4]))


@pytest.mark.parametrize("keep_on_device", [False, True])
def test_a_replayed_call_waits_once_and_pushes_no_context_that_is_current(session, driver, libcuda, keep_on_device):
    if not libcuda:
        pytest.skip("only the stand-in counts calls")
    x = placeholder("float32", [None])
    run = session.make_callable(two_launches(x, x), [x], keep_on_device=keep_on_device)
    counters = [ctypes.c_long.in_dll(libcuda, name) for name in ("graph_launches", "waits", "context_pushes")]
    with driver.in_use():
        for _ in range(3):
            before = [counter.value for counter in counters]
            run([1, 2])
    assert [counter.value - start for counter, start in zip(counters, before, strict=True)] == [1, 1, 0]


def test_an_array_may_change_as_soon_as_it_is_uploaded(driver):
    """Some of these share the driver's pinned memory, some must wait for it, and one is too large for it."""
    sizes, source = [3, 400_001, 400_001, 400_001, 2**20 + 1, 0, 2**20, 5], np.empty(2**21, np.uint8)
    targets = [DeviceArray.empty(driver, (size,), source.dtype) for size in sizes]
    with driver.in_use():
        for number, target in enumerate(targets):
            source[:] = number
            driver.upload(target.address, source[: target.size])
    assert all((np.asarray(target) == number).all() for number, target in enumerate(targets))


def test_a_closed_session_leaves_no_graph(graph, driver, monkeypatch):
    if driver.is_simulated:
        pytest.skip("the simulator has no graphs")
    from graphops.cuda.driver.hardware import api

    x, destroy, destroyed = placeholder("float32", [2]), api.cuGraphExecDestroy, []
    gc.collect()
    with Session(graph, "cuda") as session:
        run = session.make_callable(two_launches(x, x), [x])
        run([1, 2]), run([1, 2])
        monkeypatch.setattr(api, "cuGraphExecDestroy", lambda graph: destroyed.append(graph) or destroy(graph))
    assert len(destroyed) == 1


def test_a_library_that_does_not_load_is_done_without(monkeypatch):
    def find_library(name):
        raise RuntimeError("Failed to dlopen")

    monkeypatch.setattr(libraries, "find_library", find_library)
    with pytest.warns(UserWarning, match="cublas is installed, but does not start.*Failed to dlopen"):
        assert libraries.start_library("cublas", id) is None


def test_the_buffers_of_requests_that_are_not_run_any_more_are_freed(session, driver, monkeypatch):
    def bytes_in_use():
        gc.collect()
        with driver.in_use():
            driver.pool.release()
        return driver.pool.nbytes

    monkeypatch.setattr("graphops.runtime.execution.program._KEPT_BY_OTHERS", 0)
    x, feed, before = placeholder("float32", [None]), np.zeros(2**18, "f4"), bytes_in_use()
    for start in range(4):
        run = session.make_callable(two_launches(x[start : start + 2], x[:2]), [x])
        run(feed), run(feed)
    assert feed.nbytes <= bytes_in_use() - before < 2 * feed.nbytes
