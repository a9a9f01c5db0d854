"""A fetch of the first or the last row computes only that row."""

import numpy as np
import pytest

from graphops import InvalidArgumentError, Session, ops, placeholder
from graphops import functional as F


def share_of_work(y, feeds):
    """Return the part of the arithmetic as written that an optimised run does, once the two have agreed."""
    graph = next(iter(feeds)).graph
    sessions = Session(graph), Session(graph, optimize=False)
    np.testing.assert_allclose(*(np.hstack(session.run(y, feeds), dtype=float) for session in sessions), atol=1e-4)
    pruned, whole = (session.profile(y, feeds, runs=1).flops for session in sessions)
    return pruned / whole


def block(x, weights):
    y = x + F.tanh(x @ weights(32, 64) + weights(64)) @ weights(64, 32)
    centred = y - ops.Mean(y, -1, keep_dims=True)
    return centred * ops.Rsqrt(ops.Mean(centred * centred, -1, keep_dims=True) + 1e-5)


@pytest.mark.parametrize("key", [np.s_[:, 0], np.s_[:, -1], np.s_[:, :1], np.s_[:, -1:, :5], np.s_[1, 0]], ids=str)
def test_a_slice_moves_up_through_a_feed_forward_block(fed, feeds, weights, key):
    assert share_of_work(block(fed(-2, -20, 32), weights)[key], feeds) < 0.6 / (1 if key[0] == 1 else 6)


def test_only_the_last_token_meets_the_output_layer(fed, feeds, weights):
    logits = ops.BatchMatMulV2(fed(-2, -10, 16), ops.Pack([weights(70, 16)]), adj_y=True).output
    assert share_of_work(logits[:, -1], feeds) == pytest.approx(0.1)


@pytest.mark.parametrize(
    "reader",
    [
        lambda y: y[..., -1],
        lambda y: y[:, 3],
        lambda y: y[:, 0] + y[:, -1],
        lambda y: y[:, 0] + F.sum(y, axis=1),
        lambda y: (y - ops.Mean(y, 1, keep_dims=True))[:, 0],
        lambda y: ops.Cumsum(y, 1).out[:, -1],
    ],
)
def test_rows_that_are_read_are_computed(fed, feeds, weights, reader):
    assert share_of_work(reader(fed(-2, -10, 16) @ weights(16, 70)), feeds) > 0.9


@pytest.mark.parametrize("position", [0, -1])
@pytest.mark.parametrize("lengths", [(1, 5), (5, 1), (5, 5)])
def test_an_operand_may_turn_out_to_broadcast(fed, feeds, weights, lengths, position):
    x, skip = (fed(2, -length, 8) for length in lengths)
    share = share_of_work(((x @ weights(8, 8) + skip) @ weights(8, 8))[:, position], feeds)
    assert share < 0.5


def test_the_rows_that_are_left_out_must_still_fit(session, weights):
    x, skip = placeholder("float32", [None, 4]), placeholder("float32", [None, 4])
    y = ops.AddV2(x @ weights(4, 4), skip, name="culprit").z[0]
    with pytest.raises(InvalidArgumentError, match="culprit"):
        session.run(y, {x: np.ones((2, 4)), skip: np.ones((3, 4))})
    with pytest.raises(InvalidArgumentError):
        session.run(y, {x: np.ones((0, 4)), skip: np.ones((0, 4))})


def test_the_shape_is_still_that_of_all_rows(fed, feeds, session, weights):
    y = F.tanh(fed(-7, 4) @ weights(4, 3))
    row, shape = session.run([y[-1], ops.Shape(y).output], feeds)
    np.testing.assert_allclose(row, session.run(y, feeds)[-1], atol=1e-6)
    assert shape.tolist() == [7, 3]
