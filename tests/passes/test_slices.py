"""Slices that move before a concatenation or a product, and the key/value cache that they let a loop update."""

import itertools

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, ops, placeholder


def cache_update(past, token, place):
    """Append a token and write it into the cache, as Transformers does."""
    joined = ops.ConcatV2([past, token], 1).output
    return joined, ops.XlaDynamicUpdateSlice(joined[:, :-1], joined[:, -1:], [0, place, 0]).output


@pytest.mark.parametrize("lengths", [(2, 3, 1), (-2, 3, 1), (2, 3, -1), (2, -3, 1), (0, 2, 0)])
def test_every_slice_of_a_concatenation_keeps_its_value(fed, simplified, lengths):
    joined = ops.ConcatV2([fed(2, length) for length in lengths], -1).output
    bounds = [None, 0, 2, 5, -1, -4]
    simplified([joined[:, start:stop] for start, stop in itertools.product(bounds, bounds)])


def test_a_slice_that_is_one_operand_is_that_operand(fed, simplified):
    joined = ops.ConcatV2([fed(2, 2), fed(2, -3), fed(2, 1)], 1).output
    assert simplified([joined[:, :2], joined[:, 2:-1], joined[..., -1:]]) == []
    assert simplified(joined[:, :5]) == simplified(joined[:, :2:2]) == ["ConcatV2", "StridedSlice"]
    assert simplified(joined[:2]) == ["ConcatV2", "StridedSlice"]


def test_stacked_keys_and_values_are_updated_without_a_copy(fed, simplified):
    pasts = ops.Unpack(fed(2, -3, -5, 4), num=2).output
    keys, values = (ops.ConcatV2([past, fed(-3, 1, 4)], 1) for past in pasts)
    stacked = ops.Pack([keys, values]).output
    updated = ops.XlaDynamicUpdateSlice(stacked[:, :, :-1], stacked[:, :, -1:], [0, 0, 2, 0])
    assert sorted(simplified([keys, values, updated])) == [
        "ConcatV2",
        "ConcatV2",
        "Pack",
        "Unpack",
        "XlaDynamicUpdateSlice",
    ]


def test_only_the_stack_that_was_taken_apart_is_restored(fed, simplified):
    first, second = ops.Unpack(fed(2, 2), num=2).output
    assert simplified(ops.Pack([first, second], axis=-2)) == []
    assert simplified(ops.Pack([second, first])) == simplified(ops.Pack([first, second], axis=1)) == ["Unpack", "Pack"]


def test_a_token_of_unknown_length_is_told_from_the_cache_at_run_time(fed, feeds, simplified, session, rng):
    past, token = fed(2, -5, 3), fed(2, -1, 3)
    _, updated = cache_update(past, token, 1)
    assert "ConcatPrefix" in simplified(updated)
    for length in (1, 0, 3):
        feeds[token] = rng.normal(size=(2, length, 3)).astype("f4")
        joined = np.concatenate([feeds[past], feeds[token]], 1)
        expected = joined[:, :-1].copy()
        expected[:, 1] = joined[:, -1]
        np.testing.assert_array_equal(session.run(updated, feeds), expected)


def test_a_loop_fills_its_cache_and_reads_it_as_it_was(session):
    def step(place, past, total):
        joined, updated = cache_update(past, ops.Fill([1, 1, 2], total + 1), place)
        return place + 1, updated, ops.Sum(joined, [0, 1, 2]).output

    empty = placeholder("float32", [1, None, 2])
    _, cache, total = graphops.while_loop(lambda place, *_: place < 3, step, (0, empty, np.float32(0)))
    fed = np.zeros((1, 3, 2), "f4")
    cache, total = session.run([cache, total], {empty: fed})
    assert (cache.tolist(), total, fed.any()) == ([[[1, 1], [3, 3], [9, 9]]], 26, False)


def test_a_concatenation_that_is_dropped_still_refuses_its_shapes(session):
    x, y = placeholder("float32", [None, 2]), placeholder("float32", [None, 1])
    with pytest.raises(InvalidArgumentError, match="culprit"):
        session.run(ops.ConcatV2([x, y], 1, name="culprit").output[:, :2], {x: np.ones((3, 2)), y: np.ones((4, 1))})


def test_a_stack_of_one_matrix_still_adds_its_axis(fed, simplified, weights):
    simplified(ops.BatchMatMulV2(fed(3, 4), weights(1, 4, 5)))
