"""Attention is found however it is spelled, and its kernel agrees with the ops that it replaces."""

import numpy as np
import pytest

from graphops import InvalidArgumentError, nn, ops
from graphops.testing import run_reference
from graphops.testing.guards import POISONS, GuardedSession

BY_HEAD = [0, 2, 1, 3]


def plain(q, k, v, before=lambda scores: scores, after=lambda weights: weights):
    return after(ops.Softmax(before(ops.BatchMatMulV2(q, k, adj_y=True, name="scores").output)).softmax) @ v


@pytest.fixture
def agrees(graph, feeds, simplified):
    def check(y):
        assert simplified(y).count("Attention") == 1
        with GuardedSession(graph, "cpu", POISONS[0], {}) as session:
            np.testing.assert_allclose(session.run(y, feeds), run_reference(y, feeds)[0], rtol=1e-4, atol=1e-5)

    return check


def test_heads_are_read_and_written_in_place(fed, simplified, agrees):
    q, k, v = (ops.Transpose(fed(-2, -steps, 3, 8), BY_HEAD).y for steps in (5, 19, 19))
    y = ops.Transpose(plain(q, k, v, lambda scores: scores / 3 + fed(-2, 1, 1, -19)), BY_HEAD)
    assert simplified(y) == ["Attention"]
    agrees(y)


@pytest.mark.parametrize(
    ("scoring", "mixing"), [("btnh,bsnh->bnts", "bnts,bsnh->btnh"), ("aecd,abcd->acbe", "aecd,acbe->abcd")]
)
def test_einsum_with_the_masks_of_keras(fed, simplified, agrees, scoring, mixing):
    scores = ops.Einsum([fed(-2, -9, 3, 4), fed(-2, -9, 3, 4)], equation=scoring) * 0.5
    mask = ops.Fill(ops.Shape(scores), True) & fed(-2, 1, -9, -9, dtype="bool")
    factors = [ops.Softmax(ops.SelectV2(mask, scores, -1e9)) * fed(-9), fed(-2, -9, 3, 5)]
    y = ops.Einsum(factors if mixing.startswith("bn") else factors[::-1], equation=mixing)
    assert simplified(y) == ["Attention"]
    agrees(y)


@pytest.mark.parametrize(("rows", "length", "depth", "breadth"), [(1, 1, 1, 1), (50, 530, 9, 70), (7, 256, 16, 3)])
def test_blocks_and_tails_at_every_width(fed, agrees, vector_bits, rows, length, depth, breadth):
    hidden, bias = fed(-rows, length, dtype="bool"), fed(2, 1, length)
    y = plain(
        fed(2, -rows, depth),
        fed(length, depth),
        fed(1, length, breadth),
        lambda s: ops.SelectV2(hidden, -9.0, s - bias),
    )
    agrees(y)


@pytest.mark.parametrize("sizes", [(0, 3, 2, 2), (3, 0, 2, 2), (3, 3, 0, 2), (3, 3, 2, 0)])
def test_empty_axes(fed, agrees, sizes):
    rows, length, depth, breadth = sizes
    agrees(plain(fed(2, rows, depth), fed(2, length, depth), fed(2, length, breadth)))


def test_masks_may_stretch_the_scores(fed, agrees):
    agrees(plain(fed(1, -1, 4), fed(1, 1, 4), fed(3, 4), lambda scores: scores + fed(2, 5, 3)))
    agrees(plain(fed(1, 2, 4), fed(1, 1, 4), fed(3, 4), after=lambda weights: weights * fed(2, 3)))


def test_transposed_queries(fed, agrees):
    agrees(ops.Softmax(ops.BatchMatMulV2(fed(2, 4, 3), fed(2, 4, 5), adj_x=True)) @ fed(2, 5, 4))


def test_infinite_scores_in_any_block(fed, feeds, agrees):
    bias = fed(5, 600)
    feeds[bias][0, :300], feeds[bias][1, 300:], feeds[bias][2] = -np.inf, -np.inf, -np.inf
    feeds[bias][3, 1], feeds[bias][4, 400] = np.nan, np.inf
    agrees(plain(fed(1, 5, 4), fed(1, 600, 4), fed(1, 600, 4), lambda scores: scores + bias))


def test_a_row_that_sees_nothing_is_zero(fed, feeds, agrees):
    blank, queries = fed(4, 1, dtype="bool"), fed(1, 4, 2)
    feeds[blank][:, 0], feeds[queries][0, 0] = [True, False, True, False], np.nan
    agrees(plain(queries, fed(1, 300, 2), fed(1, 300, 2), after=lambda weights: ops.SelectV2(blank, 0.0, weights)))


def test_the_layer_of_graphops_is_one_pass(fed, feeds, session):
    y = nn.MultiHeadAttention(8, 2)(fed(-2, -5, 8), is_real=fed(-2, -5, dtype="bool"), causal=True)
    assert "Attention" in str(session.explain(y, feeds))


def test_weights_that_are_fetched_and_keys_that_are_invariant_are_left_alone(fed, weights, simplified):
    fetched = ops.Softmax(fed(2, 3, 4) @ fed(2, 4, 5)).softmax
    assert "Attention" not in simplified(
        [fetched, fetched @ fed(2, 5, 4), plain(fed(2, 3, 4), weights(2, 5, 4), fed(2, 5, 4))]
    )


def test_bad_shapes_name_a_node_of_the_user(fed, feeds, session):
    with pytest.raises(InvalidArgumentError, match=r"node 'scores'.*the queries and the keys"):
        session.run(plain(fed(2, 3, -4), fed(2, 3, -5), fed(2, 3, 4)), feeds)


def test_a_single_query_stays_with_plain_products(fed, simplified):
    assert "Attention" not in simplified(plain(fed(2, 1, 8), fed(2, -19, 8), fed(2, -19, 8)))
