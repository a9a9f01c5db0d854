import gc
import signal
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, Session, constant, ops, placeholder


def test_fetches_nest_and_can_be_names(session):
    x = placeholder("int32", name="x")
    pair = namedtuple("Pair", "first second")
    results = session.run({"a": [x + 1, ("x:0", "x")], "b": pair(-x, ops.NoOp())}, {"x": 3})
    assert results == {"a": [4, (3, 3)], "b": pair(-3, None)}
    assert results["b"].first == -3


def test_an_op_with_several_outputs_gives_a_named_tuple(session):
    ones = np.ones((1, 1), np.float32)
    ops.LSTMBlockCell(ones, ones, ones, np.zeros((2, 4)), [0], [0], [0], np.zeros(4), forget_bias=0, name="cell")
    result = session.run("cell")
    assert result._fields == ("i", "cs", "f", "o", "ci", "co", "h")
    assert result.cs == 0.5


def test_any_tensor_can_be_fed_and_then_its_inputs_are_not_needed(session):
    hidden = placeholder("float32") * 2
    assert session.run(hidden + 1, {hidden: 5}) == 6


def test_one_output_of_a_node_can_be_fed(session):
    first, second = ops.Unpack([1, 2], num=2)
    assert session.run([first, second], {first: 7}) == [7, 2]


def test_folding_respects_feeds(session):
    shape = constant([2, 3])
    reshaped = ops.Reshape(np.arange(6), shape).output
    fetches = [reshaped, ops.Shape(reshaped).output[0] * 10]
    assert session.run(fetches)[1] == 20
    values, rows = session.run(fetches, {shape: [3, 2]})
    assert (values.shape, rows) == ((3, 2), 30)


def test_every_missing_feed_is_named(session):
    total = placeholder("float32", name="a") + placeholder("float32", name="b")
    with pytest.raises(InvalidArgumentError, match=r"'a' .*'b'"):
        session.run(total)


@pytest.mark.parametrize(
    "layout",
    [np.asfortranarray, lambda x: x[::-1, ::-1], lambda x: x.astype(">i8"), lambda x: np.broadcast_to(x[0], x.shape)],
)
def test_a_feed_of_another_layout_is_converted(session, layout):
    x, given = placeholder("int32", [2, 3]), np.arange(6, dtype=np.int32).reshape(2, 3)
    double = session.make_callable(x * 2, [x])
    double(given)
    np.testing.assert_array_equal(double(layout(given)), layout(given) * 2)


@pytest.mark.parametrize(("value", "message"), [([2.5], "2.5 cannot be held"), ([1, 2], r"shape is \[2\]")])
def test_a_bad_feed_is_refused(session, value, message):
    x = placeholder("int32", [1], name="x")
    with pytest.raises(InvalidArgumentError, match=f"Placeholder node 'x'.*{message}"):
        session.run(x + 1, {x: value})


def test_a_tensor_cannot_be_fed_twice_or_come_from_another_graph(session):
    x = placeholder("int32", name="x")
    with pytest.raises(InvalidArgumentError, match="fed twice"):
        session.run(x, {x: 1, "x": 2})
    with pytest.raises(InvalidArgumentError, match="another graph"):
        Session(graphops.Graph()).run(x)


@pytest.mark.parametrize("dtype", ["int32", "string"])
def test_results_share_no_memory(session, dtype):
    given = np.array([1, 2], np.int32) if dtype == "int32" else np.array([b"a", b"b"], object)
    x, fixed = placeholder(dtype), constant(given)
    y = x + x
    for fetches in ([x, y, y, ops.Reshape(y, [2, 1]), ops.Reshape(x, [2, 1])], [fixed, fixed, fixed + fixed, y]):
        arrays = [given, *session.run(fetches, {x: given}), *session.run(fetches, {x: given})]
        assert all(array.flags.writeable for array in arrays)
        assert not any(np.shares_memory(a, b) for n, a in enumerate(arrays) for b in arrays[:n])


def test_a_run_time_error_names_the_users_node_and_line(session):
    x, w = placeholder("float32"), placeholder("float32")
    y = ops.BiasAdd(ops.MatMul(x, w, name="dense"), [1.0], name="bias")
    with pytest.raises(InvalidArgumentError, match="MatMul node 'dense': the inner sizes of a and b") as raised:
        session.run(y, {x: np.ones((2, 3)), w: np.ones((2, 1))})
    assert __file__ in str(raised.value)
    with pytest.raises(InvalidArgumentError, match="BiasAdd node 'bias': the channels"):
        session.run(y, {x: np.ones((2, 3)), w: np.ones((3, 4))})
    assert session.run(y, {x: np.ones((1, 3)), w: np.ones((3, 1))}) == 4


def test_a_shape_can_depend_on_fed_values_and_on_data(session):
    x, count = placeholder("int32", [None]), placeholder("int32", [])
    run = session.make_callable([x[: count - 1], ops.Fill([ops.Sum(x, 0)], 7), x[x > 1]], [x, count])
    assert [result.tolist() for result in run([1, 2, 0], 3)] == [[1, 2], [7] * 3, [2]]
    assert [result.tolist() for result in run([2, 2, 1], 2)] == [[2], [7] * 5, [2, 2]]


def test_strings_and_numbers_mix_in_one_run(session):
    words, flags = placeholder("string", [None]), placeholder("float32", [None])
    chosen = words[flags > 0] + "!"
    result, count = session.run([chosen, ops.Size(chosen) * 2], {words: ["a", "b", "c"], flags: [1, 0, 1]})
    assert (result.tolist(), count) == ([b"a!", b"c!"], 4)


def test_a_chain_of_100_000_nodes(graph, tmp_path, monkeypatch):
    monkeypatch.setattr("graphops.passes.verifier.enabled", False)  # It would double the time.
    y, one = placeholder("int32", [2], name="x"), constant(1)
    for _ in range(100_000):
        y = y + one
    graphops.write_graph(graph, tmp_path / "chain.pb")
    assert graphops.load(tmp_path / "chain.pb").session.run(y.name, {"x": [0, 5]}).tolist() == [100_000, 100_005]


def test_the_cache_stays_within_its_bound(graph):
    session, x = Session(graph, cache_bytes=200_000), placeholder("float32", [None])
    for size in range(1, 200):
        assert session.run(ops.Sum(x + size, 0), {x: np.zeros(size)}) == size * size
        assert 0 < session.cached_bytes <= 200_000


def test_threads_share_a_session(session, rng):
    x, w = placeholder("float32", [None, 64]), rng.integers(0, 3, (64, 64)).astype(np.float32)
    run = session.make_callable((x @ w + 1) @ w, [x])

    def work(number):
        given = np.full((1 + number % 50, 64), number % 7, np.float32)
        return np.array_equal(run(given), (given @ w + 1) @ w)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(2000)))


@pytest.fixture
def long_run(session):
    """A function whose one product takes minutes on a large input."""
    x = placeholder("float32", [None, None])
    y = ops.MatMul(x, x)
    for _ in range(2000):
        y = ops.MatMul(y, x)
    run = session.make_callable(y, [x])
    run([[1.0]])
    return run


def test_a_timeout_stops_the_tape_and_the_session_goes_on(long_run):
    with pytest.raises(graphops.DeadlineExceededError):
        long_run(np.zeros((2048, 2048), np.float32), timeout=0.05)
    assert long_run([[1.0]]) == 1


def test_a_signal_reaches_python_while_the_tape_runs(long_run):
    with pytest.raises(graphops.DeadlineExceededError):
        long_run(np.zeros((2048, 2048), np.float32), timeout=0.05)  # Now the tape is bound.
    gc.collect()  # Python drops a signal that arrives in a finalizer.
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            long_run(np.zeros((2048, 2048), np.float32))
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert long_run([[1.0]]) == 1


@pytest.mark.parametrize("dims", [[2**22, 2**22], [2**40, 2**40]])
def test_an_impossible_allocation_is_refused(session, dims):
    fed = placeholder("int64")
    with pytest.raises(graphops.ResourceExhaustedError):
        session.run(ops.Fill(fed, 1.0), {fed: dims})


def test_denormals_are_flushed_on_the_tape_only(session):
    x, tiny = placeholder("float32"), np.float32(1e-40)
    assert session.run(x * 2, {x: tiny}) == 0
    assert tiny * np.float32(2) > 0


def test_a_closed_session_refuses_to_run(session):
    x = placeholder("int32")
    run = session.make_callable(x, [x])
    with pytest.raises(InvalidArgumentError, match="but got 2"):
        run(1, 2)
    session.close()
    for call in (lambda: run(1), lambda: session.run(x, {x: 1})):
        with pytest.raises(graphops.FailedPreconditionError, match="closed"):
            call()


def test_an_unknown_device_never_falls_back(graph):
    with pytest.raises(graphops.FailedPreconditionError, match=r"numba-cuda|no NVIDIA driver|no GPU 99"):
        Session(graph, device="cuda:99")
    with pytest.raises(InvalidArgumentError, match="tpu"):
        Session(graph, device="tpu")


def test_requests_that_differ_only_in_form_or_order_are_told_apart(session):
    x, y = graphops.placeholder("int32", [], name="x"), graphops.placeholder("int32", [], name="y")
    z = x - y
    for feeds in [{x: 3, y: 1}, {y: 1, x: 3}, {"y": 1, "x": 3}, {(y, x): (1, 3)}] * 2:
        for form in [
            lambda z: z,
            lambda z: [z],
            lambda z: (z,),
            lambda z: {"a": z},
            lambda z: {"b": z},
            lambda z: [[z]],
        ]:
            assert session.run(form(z), feeds) == form(2)
        assert [type(*session.run({key: z}, feeds)) for key in (1, True)] == [int, bool]
