"""Random ops on a GPU: the CPU's numbers, from streams that the host never reads."""

from collections import Counter

import numpy as np
import pytest

import graphops
from graphops import Session, nn, ops, placeholder
from graphops import functional as F


@pytest.fixture
def calls(driver, monkeypatch):
    """How many downloads and replayed graphs there are."""
    calls, record, download = Counter(), driver.record, driver.download

    def counted(name, function):
        return lambda *arguments: (calls.update([name]), function(*arguments))[1]

    monkeypatch.setattr(driver, "record", lambda launch_all: counted("graphs", record(launch_all)))
    monkeypatch.setattr(driver, "download", counted("downloads", download))
    return calls


def same_bits(actual, expected):
    np.testing.assert_array_equal(actual.view(np.uint8), expected.view(np.uint8), strict=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_each_run_draws_the_next_of_the_cpus_numbers(session, dtype):
    count = placeholder("int32", [])
    numbers, host = ops.RandomUniform([count], dtype=dtype, seed=1, seed2=2).output, Session(session.graph)
    drawn = [session.run(numbers, {count: n}) for n in (19, 19, 19, 3, 19)]
    for each in drawn:
        same_bits(each, host.run(numbers, {count: len(each)}))
    assert len({each.tobytes() for each in drawn}) == 5


def test_a_clone_and_a_reset_start_the_stream_anew(session):
    numbers = ops.RandomUniform([5], dtype="float32", seed=1).output
    first, second = session.run(numbers), session.run(numbers)
    same_bits(session.clone().run(numbers), first)
    session.reset()
    same_bits(np.stack([session.run(numbers), session.run(numbers)]), np.stack([first, second]))


def test_clones_that_take_turns_with_one_plan_each_advance_their_own_stream(session):
    numbers, host = ops.RandomUniform([5], dtype="float32", seed=1).output, Session(session.graph)
    clones = [session.clone() for _ in range(4)]
    for expected in [host.run(numbers) for _ in range(3)]:
        for clone in clones:
            same_bits(clone.run(numbers), expected)


def test_each_iteration_of_a_replayed_loop_draws_new_numbers(session, calls):
    def body(i, rows):
        return i + 1, F.concat([rows[1:], ops.RandomUniform([1, 2], dtype="float32", seed=3).output], 0)

    x, host = placeholder("float32", [3, 2]), Session(session.graph)
    rows, drawn = graphops.while_loop(lambda i, _: i < 3, body, (0, x))[1], []
    for _ in range(4):
        calls.clear()
        drawn.append(session.run(rows, {x: np.zeros((3, 2))}))
        same_bits(drawn[-1], host.run(rows, {x: np.zeros((3, 2))}))
    assert calls == {"graphs": 1, "downloads": 1}
    assert len(np.unique(drawn)) == 24


def test_streams_advance_in_a_loop_that_the_host_takes_part_in(session):
    def body(i, rows):
        shuffled = ops.RandomShuffle(rows, seed=2).output
        return i + 1, F.concat([shuffled[1:], ops.RandomUniform([1, 2], dtype="float32", seed=3).output], 0)

    x = placeholder("float32", [3, 2])
    rows, feeds = graphops.while_loop(lambda i, _: i < 3, body, (0, x))[1], {x: np.zeros((3, 2))}
    host, clones = Session(session.graph), [session.clone() for _ in range(3)]
    for expected in [host.run(rows, feeds) for _ in range(3)]:
        for clone in clones:
            same_bits(clone.run(rows, feeds), expected)


def test_a_draw_may_be_an_unaligned_part_of_another_tensor(session):
    seed = placeholder("int64", [2])
    joined = F.concat([ops.StatelessRandomUniform([n], seed + n).output for n in (9, 10, 11)], 0)
    same_bits(session.run(joined, {seed: [1, 2]}), Session(session.graph).run(joined, {seed: [1, 2]}))


def test_only_bounds_that_are_not_known_make_the_host_wait(session, calls):
    limit = placeholder("int32", [])
    known, fed = (ops.RandomUniformInt([3], 2, high, seed=1).output for high in (9, limit))
    session.run(known, keep_on_device=True)
    assert not calls["downloads"]
    with pytest.raises(graphops.InvalidArgumentError, match="they are 2 and -4"):
        session.run(fed, {limit: -4})


def dropout_of_tf_nn(x):
    return F.where(ops.RandomUniform(F.shape(x), dtype=x.dtype, seed=5).output >= 0.5, x * 2, 0)


def dropout_of_keras(x):
    """Its seed generator is a variable, of which each call takes a copy and then adds to the second half."""
    state = graphops.variable(np.uint32([7, 0]), trainable=False)
    seed = state * np.uint32(1)
    with graphops.control_dependencies([state.assign(seed + np.uint32([0, 1]))]):
        key, counter = ops.StatelessRandomGetKeyCounter(F.astype(F.astype(seed, "int64") % (2**31 - 2), "int32"))
    return F.where(ops.StatelessRandomUniformV2(F.shape(x), key, counter, 3).output >= 0.5, x * 2, 0)


def dropout_of_graphops(x):
    return nn.Dropout(0.5)(x, training=True)


@pytest.mark.parametrize("dropout", [dropout_of_tf_nn, dropout_of_keras, dropout_of_graphops])
def test_a_training_step_with_dropout_replays_and_waits_for_nothing(session, calls, rng, dropout):
    x, scale = placeholder("float32", [None, 4]), graphops.variable(np.ones(4, "f4"))
    step = nn.SGD(2.0**-6).minimize(F.sum(dropout(x * scale)))
    feeds, host, values = {x: rng.integers(1, 9, (6, 4))}, Session(session.graph), []
    for _ in range(7):
        calls.clear()
        session.run(step, feeds)
        host.run(step, feeds)
        values.append(host.variables[scale])
    assert calls == {"graphs": 2}  # One computes the gradients, and one updates the variables in place.
    same_bits(session.variables[scale], values[-1])
    assert len(np.unique(np.diff(values, axis=0), axis=0)) == 6
    assert not session.explain(step, feeds).in_python


def test_a_key_and_a_counter_that_come_from_a_seed_are_not_copied(session):
    seed = placeholder("int32", [2])
    numbers = ops.StatelessRandomUniformV2([5], *ops.StatelessRandomGetKeyCounterAlg(seed)).output
    (segment,) = session.explain(numbers, {seed: [1, 2]}).segments
    assert [node.runs_as for node in segment.nodes] == ["Scrambled", "UniformFloats"]
