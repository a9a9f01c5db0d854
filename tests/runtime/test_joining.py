"""The parts of a concatenation are computed where they will lie in it, wherever that is safe."""

import numpy as np
import pytest

import graphops
from graphops import functional as F
from graphops import ops, placeholder
from graphops.testing import run_reference
from ops_registry.core.sizes import hint_of


@pytest.fixture
def copies(session):
    """Return the number of elements in each copy that a concatenation has left on the tape."""

    def count():
        [((plan, _), _)] = session._plans._entries.values()
        steps = plan.body.segments[0].tapes[-1].trace.steps
        return [hint_of(launch.units) for launch in steps if launch.origin.type in ("ConcatV2", "Pack")]

    return count


@pytest.fixture
def x(graph):
    return placeholder(np.float32, [None, None])


@pytest.fixture
def agree(session, x, rng):
    def check(*fetches, rows=3):
        feeds = {x: rng.standard_normal((rows, 37), "f4")}
        for actual, expected in zip(session.run(fetches, feeds), run_reference(fetches, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5, strict=True)

    return check


def stir(x):
    """Take several buffers of the arena, so that one that is freed too early is overwritten."""
    return ops.Cumsum(F.sin(ops.Cumsum(F.sin(ops.Cumsum(F.sin(x), 1)), 0)), 1).out / 9


def test_parts_of_parts_are_computed_in_the_result(x, agree, copies):
    first = stir(x)
    pair = F.concat([first, stir(first)], 0)
    agree(F.stack([pair, stir(pair)]), stir(first * 2))
    assert copies() == []


@pytest.mark.parametrize(("rows", "expected"), [(1, []), (3, [3 * 37] * 2)])
def test_a_section_with_gaps_is_copied(x, agree, copies, rows, expected):
    agree(F.concat([stir(x), stir(-x)], 1), rows=rows)
    assert copies() == expected


def test_a_feed_a_slice_and_a_repeated_part_are_copied(x, agree, copies):
    part = stir(x)
    agree(F.concat([x, part, stir(part)[1:], part], 0))
    assert copies() == [3 * 37, 2 * 37, 3 * 37]


def test_a_part_that_is_fetched_too_is_the_callers_own(session, x, agree):
    part = stir(x)
    agree(part, whole := F.concat([part, -part], 0))
    assert not np.shares_memory(*session.run([part, whole], {x: np.ones((2, 2))}))


def test_a_part_outlives_the_whole(x, agree):
    part = stir(x)
    agree(stir(stir(stir(F.concat([part, -part], 0))[:3])) + part)


def test_a_small_part_does_not_hold_memory_for_a_large_whole(x, agree, copies):
    agree(F.concat([F.sum(x, 0, keepdims=True), stir(x)], 0), rows=20)
    assert copies() == [37]


def test_a_part_from_before_a_loop_lasts_through_it(x, agree):
    early = stir(x)

    def body(i, state):
        whole = stir(F.concat([early, stir(state)], 0))
        return i + 1, stir(stir(whole)[2:5])

    agree(graphops.while_loop(lambda i, _: i < 3, body, (0, x))[1])


def test_a_carried_part_does_not_change_the_whole_that_is_carried_with_it(x, agree):
    def body(i, state, _):
        return i + 1, stir(state), F.concat([state, stir(-state)], 0)

    agree(*graphops.while_loop(lambda i, *_: i < 3, body, (0, x, F.concat([x, x], 0)))[1:])


@pytest.mark.parametrize("sign", [1, -1])
def test_both_branches_may_join_one_part(x, agree, sign):
    part, choice = stir(x), F.max(x) * sign > 0
    agree(graphops.cond(choice, lambda: F.stack([part, stir(part)]), lambda: F.stack([stir(-part), part])) + part)
