"""Attention in one pass. Sizes are in units of a block's side, so that the simulator takes the same paths."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from graphops import ops, placeholder
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.cuda.compiler.kernel import Design
from graphops.cuda.ops.nn import attention
from graphops.runtime.planning.tracing import TapeSegment
from graphops.testing import run_reference
from ops_registry.core import dtypes
from tests.cuda import sass

BY_HEAD = [0, 2, 1, 3]
HIGH, WIDE, LOW = (8, 1), (4, 2), (1, 2)


def plain(q, k, v, before=lambda scores: scores, after=lambda weights: weights):
    return after(ops.Softmax(before(ops.BatchMatMulV2(q, k, adj_y=True).output)).softmax) @ v


@pytest.fixture
def feeds():
    return {}


@pytest.fixture
def fed(graph, rng, feeds):
    def make(*sizes, dtype="float32"):
        tensor, values = placeholder(dtype, [None] * len(sizes)), rng.normal(size=sizes)
        feeds[tensor] = values > -0.5 if dtype == "bool" else values.astype(tensor.dtype)
        return tensor

    return make


def launches(session, y, feeds):
    return re.findall(r"(\w+)\[1\]\(grid_size", session.explain(y, feeds).steps)


@pytest.fixture
def agrees(session, feeds, resize_gpu):
    """Hold a result to the references, and return the names of the kernels that computed it."""
    resize_gpu(2)

    def check(y):
        np.testing.assert_allclose(session.run(y, feeds), run_reference(y, feeds)[0], rtol=1e-4, atol=1e-5, strict=True)
        return launches(session, y, feeds)

    return check


@pytest.fixture(params=[HIGH, WIDE, LOW], ids=["high", "wide", "low"])
def tile(request, driver, monkeypatch):
    tile = attention.AttentionTile(driver.side, "float32", *request.param)
    if tile.shared_bytes > driver.shared_bytes:
        pytest.skip("this GPU has too little shared memory")
    monkeypatch.setattr(attention, "_choose_tile", lambda *_: tile)
    return tile


def test_heads_are_read_and_written_in_place(tile, fed, agrees):
    rows, length, depth = tile.height + 1, 2 * tile.edge + 3, tile.edge - 3
    q, k, v = (ops.Transpose(fed(2, steps, 2, depth), BY_HEAD).y for steps in (rows, length, length))
    y = plain(q, k, v, lambda scores: scores * 0.25 + fed(2, 1, 1, length))
    assert agrees(ops.Transpose(y, BY_HEAD).y) == ["attend"]


def test_heads_of_any_width(tile, fed, agrees):
    length, depth, breadth = tile.edge + 1, 2 * tile.edge + 1, 2 * tile.edge + 5
    assert agrees(plain(fed(1, 3, depth) / 4, fed(1, length, depth), fed(1, length, breadth)))[-1] == "attend"


@pytest.mark.parametrize("tiles", [1, 4], ids=["whole", "split"])
@pytest.mark.parametrize("are_scalars", [False, True])
def test_every_term_at_once(tile, fed, feeds, agrees, tiles, are_scalars):
    rows, length = tile.height - 1, tiles * tile.edge + 1
    blank = placeholder("bool", [None, 1])
    feeds[blank] = np.arange(rows)[:, None] % 3 == 1
    scale, filler = (fed(), fed()) if are_scalars else (fed(rows, 1), fed(length))
    y = plain(
        fed(1, rows, 3),
        fed(length, 3),
        fed(1, length, 5),
        lambda scores: ops.SelectV2(fed(rows, length, dtype="bool"), scores * scale + fed(rows, length), filler),
        lambda weights: ops.SelectV2(blank, 0.0, weights * fed(rows, length)).output,
    )
    assert agrees(y) == ["attend", "merge"][: 1 + (tiles > 1)]


def test_factors_that_lie_transposed(driver, fed, agrees):
    length, depth = 4 * driver.side + 3, 2 * driver.side + 1
    weights = ops.Softmax(ops.BatchMatMulV2(fed(1, depth, 2), fed(1, depth, length), adj_x=True))
    assert agrees(ops.BatchMatMulV2(weights, fed(1, depth + 2, length), adj_y=True).output) == ["attend"]


@pytest.mark.parametrize("sizes", [(0, 3, 2, 2), (2, 0, 2, 2), (2, 3, 0, 2), (2, 3, 2, 0), (1, 1, 1, 1)])
def test_empty_axes(fed, agrees, sizes):
    rows, length, depth, breadth = sizes
    agrees(plain(fed(2, rows, depth), fed(2, length, depth), fed(2, length, breadth)))


def test_terms_may_stretch_the_scores(fed, agrees):
    assert agrees(plain(fed(1, 1, 4), fed(1, 1, 4), fed(3, 4), lambda scores: scores + fed(2, 2, 3))) == ["attend"]
    assert agrees(plain(fed(1, 2, 4), fed(1, 1, 4), fed(3, 4), after=lambda w: w * fed(2, 3))) == ["attend"]


@pytest.mark.parametrize("tile", [WIDE], indirect=True)
@pytest.mark.parametrize("tiles", [2, 4], ids=["whole", "split"])
def test_infinities_and_nans_appear_where_they_would(tile, fed, feeds, agrees, tiles):
    length, edge = tiles * tile.edge + 1, tile.edge
    bias, values, blank = fed(8, length), fed(1, length, 4), placeholder("bool", [8, 1])
    shifts, feeds[blank] = feeds[bias], np.arange(8)[:, None] > 5
    shifts[0, :-2], shifts[1, edge:], shifts[2], shifts[7] = -np.inf, -np.inf, -np.inf, -np.inf
    shifts[3, 1], shifts[4, edge + 1], shifts[6, 0] = np.nan, np.inf, np.nan
    feeds[values][0, :, 1], feeds[values][0, -1, 2] = 3e38, np.inf
    y = plain(fed(1, 8, 4), fed(1, length, 4), values, lambda s: s + bias, lambda w: ops.SelectV2(blank, 0.0, w).output)
    with np.errstate(invalid="ignore"):
        assert agrees(y) == ["attend", "merge"][: tiles // 2]


@pytest.mark.parametrize("dtype", ["float16", "float64", *["bfloat16"] * IS_SIMULATED])
def test_other_dtypes_are_read_as_they_are(driver, session, fed, feeds, dtype):
    length = (17 if dtype == "float16" else 5) * driver.side
    q, k, v, bias = (fed(*shape, dtype=dtype) for shape in ((1, 2, 5), (1, length, 5), (1, length, 3), (length,)))
    result = session.run(y := plain(q, k, v, lambda scores: scores + bias), feeds)
    q, k, v, bias = (array.astype(float) for array in feeds.values())
    powers = np.exp(q @ k.swapaxes(1, 2) + bias)
    rounding = {"float16": 2**-11, "bfloat16": 2**-8, "float64": 1e-13}[dtype]  # of the result alone
    expected = powers / powers.sum(-1, keepdims=True) @ v
    np.testing.assert_allclose(result.astype(float), expected, rtol=rounding, atol=rounding / 100)
    assert dtypes.name_of(result.dtype) == dtype
    assert launches(session, y, feeds) == ["attend", "merge"][: 1 + (dtype == "float16")]


def test_one_query_keeps_every_processor_busy(driver, session, feeds):
    queries, length = placeholder("float32", [2, 1, 4]), 8 * driver.side * driver.processors
    keys, feeds[queries] = placeholder("float32", [2, length, 4]), np.ones((2, 1, 4), "f4")
    feeds[keys] = np.sin(np.arange(8 * length, dtype="f4")).reshape(2, length, 4)
    y = plain(queries, keys, keys)
    np.testing.assert_allclose(session.run(y, feeds), run_reference(y, feeds)[0], rtol=1e-4, atol=1e-6)
    assert int(re.search(r"attend\[1\]\(grid_size=(\d+)", session.explain(y, feeds).steps)[1]) >= driver.processors


def test_working_memory_does_not_grow_with_the_scores(driver, session, resize_gpu):
    resize_gpu(1)
    x, ones = placeholder("float32", [1, None, 2]), np.ones((1, 20 * driver.side, 2), "f4")
    (segment,) = session.explain(y := plain(x, x, x), {x: ones}).segments
    assert segment.arena_bytes <= ones.nbytes
    assert [node.runs_as for node in segment.nodes] == ["Attention"]
    assert session.run(y, {x: ones}) == pytest.approx(ones)


def test_a_growing_cache_takes_few_traces(driver, session, rng, monkeypatch):
    traces, trace = [], TapeSegment.trace
    monkeypatch.setattr(TapeSegment, "trace", lambda *arguments: traces.append(None) or trace(*arguments))
    query, cache = placeholder("float32", [1, 1, 2]), placeholder("float32", [1, None, 2])
    y = plain(query, cache, cache)
    for length in range(2, 40 * driver.side, 3 * driver.side):
        feeds = {query: np.ones((1, 1, 2), "f4"), cache: rng.standard_normal((1, length, 2), "f4")}
        np.testing.assert_allclose(session.run(y, feeds), run_reference(y, feeds)[0], rtol=1e-4, atol=1e-6)
    assert len(traces) == 2  # for one part, and for several


@pytest.mark.parametrize(
    ("matrices", "rows", "length", "head", "shared_bytes", "expected"),
    [
        (384, 128, 128, 64, 227 << 10, HIGH),
        (1, 4096, 4096, 64, 227 << 10, HIGH),
        (384, 128, 128, 128, 227 << 10, WIDE),
        (384, 50, 50, 64, 227 << 10, WIDE),
        (12, 128, 128, 64, 227 << 10, LOW),
        (384, 1, 4096, 64, 227 << 10, LOW),
        (384, 128, 128, 64, 64 << 10, (4, 1)),
    ],
)
def test_the_tile_suits_the_sizes_and_the_gpu(matrices, rows, length, head, shared_bytes, expected):
    gpu = SimpleNamespace(side=16, processors=132, shared_bytes=shared_bytes)
    assert attention._choose_tile(gpu, "float32", matrices, rows, length, head)[2:] == expected
    assert attention._choose_tile(gpu, "float64", matrices, rows, length, head).shared_bytes < shared_bytes


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator compiles nothing")
@pytest.mark.parametrize(("reach", "slabs"), [HIGH, WIDE])
def test_the_inner_loops_are_multiply_adds_on_wide_loads(reach, slabs):
    options = ("dtype", "float32"), ("reach", reach), ("slabs", slabs)
    code = sass.instructions(Design("nn.attention.attend", 16, options))
    products = [loop for loop in sass.loops(code) if sass.share(loop) >= 0.8]
    assert len(products) == 1 + slabs
    assert not sass.spills(code)
    assert {each.opcode for loop in products for each in loop if each.name == "LDS"} == {"LDS.128"}
    assert {each.opcode for each in code if each.name == "SHFL"} == {"SHFL.BFLY"}
