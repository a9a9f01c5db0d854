"""What ends up on the tape, and how much memory it takes."""

import gc
import tracemalloc

import numpy as np
import pytest

import graphops
from graphops import constant, ops, placeholder
from graphops.runtime.lru_cache import LruCache
from graphops.runtime.planning.tracing import TapeSegment
from graphops.runtime.requests import Request
from ops_registry.core.sizes import hint_of

MEGABYTE = np.zeros(2**18, np.float32)


@pytest.fixture
def segments(session):
    return lambda fetches, feeds: session._plan(Request.of(session.graph, fetches, feeds))[0].body.segments


@pytest.fixture
def traced(session, segments):
    """Run a request of one segment, and return its trace."""

    def trace(fetches, feeds):
        session.run(fetches, feeds)
        [segment] = segments(fetches, feeds)
        return segment.tapes[-1].trace

    return trace


def types(segment):
    return [op.type for op in segment.operations]


def test_constants_are_folded_and_duplicates_merged(segments):
    x, w = placeholder("float32", [1, 2]), ops.Transpose(constant(np.eye(2, dtype="f4")) * 2, [1, 0])
    [segment] = segments(ops.Tanh(ops.Identity(x) @ w) + ops.Tanh(x @ w), [x])
    assert types(segment) == ["PackedProduct", "Fused"]


def test_a_variable_that_is_only_read_is_packed_outside_the_body(segments):
    x = placeholder("float32", [1, 2])
    [segment] = segments(x @ graphops.variable(np.eye(2, dtype="f4")), [x])
    assert types(segment) == ["PackedProduct"]


def test_shape_arithmetic_and_views_leave_nothing_on_the_tape(traced):
    x, rows = placeholder("float32", [None, None]), placeholder("int32", [])
    flat = ops.Reshape(x, [ops.Shape(x).output[0] * ops.Shape(x).output[1]]).output
    trace = traced(-flat[: rows + 1], {x: np.zeros((2, 3)), rows: 2})
    assert [launch.origin.type for launch in trace.steps] == ["Neg"]


def test_a_shape_that_depends_on_data_ends_a_segment(segments):
    x = placeholder("float32", [None])
    assert [type(segment) for segment in segments(x[x > 0] * 2, [x])] == [TapeSegment, TapeSegment]


def test_a_chain_needs_two_buffers(traced):
    y = x = placeholder("float32", [None])
    for _ in range(20):
        y = ops.Softmax(y)
    assert hint_of(traced(y, {x: MEGABYTE}).arena_bytes) < 2.1 * MEGABYTE.nbytes


@pytest.mark.parametrize("term_first", [False, True])
def test_terms_are_computed_as_they_are_added(traced, term_first):
    x = placeholder("float32", MEGABYTE.shape)
    total, *terms = (x * factor for factor in range(30))
    for term in terms:
        total = term + total if term_first else total + term
    assert hint_of(traced(total, {x: MEGABYTE}).arena_bytes) < 3.1 * MEGABYTE.nbytes


def test_a_large_value_is_not_held_for_a_small_use_that_is_due_later(traced):
    x = placeholder("float32", MEGABYTE.shape)
    large = [x * factor for factor in range(20)]
    fetches = [ops.Pack([ops.Sum(value, 0) for value in large]), ops.Pack([value[::100_000] for value in large])]
    assert hint_of(traced(fetches, {x: MEGABYTE}).arena_bytes) < 1.1 * MEGABYTE.nbytes


def test_the_cache_drops_what_was_used_least_recently():
    cache = LruCache(10)
    cache.put("a", 1, 4)
    cache.put("b", 2, 4)
    cache.get("a")
    cache.put("c", 3, 4)
    assert ([cache.get(key) for key in "abc"], cache.nbytes) == ([1, None, 3], 8)


@pytest.mark.parametrize("weights", [constant, graphops.variable])
def test_plans_that_are_dropped_free_their_packed_weights_at_once(graph, weights):
    x = placeholder("float32", [1, 512])
    y, feeds = x @ weights(MEGABYTE.reshape(512, 512)), {x: np.ones((1, 512))}
    session = graphops.Session(graph, cache_bytes=0)
    session.run(y + 1, feeds)
    gc.disable()
    tracemalloc.start()
    try:
        for offset in range(5):
            session.run(y + offset, feeds)
        assert tracemalloc.get_traced_memory()[0] < 2 * MEGABYTE.nbytes
        session.close()
        assert tracemalloc.get_traced_memory()[0] < MEGABYTE.nbytes
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize("use", [lambda large: large, lambda large: ops.Sum(large, [0, 1])], ids=["result", "arena"])
def test_running_out_of_memory_names_the_largest_node(session, monkeypatch, use):
    x = placeholder("float32", [])
    result = use(ops.Fill([2**20, 2**20], -x, name="large"))
    empty = np.empty

    def limited(shape, *args):
        if np.prod(shape) > 2**30:
            raise MemoryError
        return empty(shape, *args)

    monkeypatch.setattr(np, "empty", limited)
    with pytest.raises(graphops.ResourceExhaustedError, match="Fill node 'large'"):
        session.run(result, {x: 1})


def test_equal_strings_are_one_constant_and_others_are_not(segments, session):
    x = placeholder("string", [None])
    fetches = [ops.Equal(x, text).z for text in (b"pad", b"pad", b"")]
    assert types(segments(fetches, [x])[0]) == ["Equal", "Equal"]
    texts = np.array([b"".join([b"p", b"ad"]), b"", b"other"], object)  # equal to the constant, but not the same
    assert [found.tolist() for found in session.run(fetches[1:], {x: texts})] == [[1, 0, 0], [0, 1, 0]]


def test_a_rule_that_accepted_some_shapes_still_refuses_other_values(session):
    x, index = placeholder("string", [None]), placeholder("int32", [])
    run = session.make_callable(x[index], [x, index])
    assert run([b"a", b"b"], 1) == b"b"
    with pytest.raises(graphops.InvalidArgumentError, match="index 2 is outside"):
        run([b"a", b"b"], 2)
