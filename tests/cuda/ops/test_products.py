"""The GPU's own products. Their factors are small whole numbers, whose sums are exact in any order."""

import re
from itertools import product

import numpy as np
import pytest

from graphops import Session, ops, placeholder
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.cuda.compiler.kernel import Design
from graphops.cuda.ops.linalg import products
from graphops.cuda.ops.linalg.kernels.gemm import CHUNK
from graphops.cuda.ops.linalg.kernels.slabs import ProductTile
from ops_registry.core.dtypes import as_dtype
from tests.cuda import sass

TILED, THIN, SUM = "linalg.gemm.multiply", "linalg.thin.multiply", "linalg.thin.sum_parts"
FLIPS = list(product([False, True], repeat=2))
compiled_only = pytest.mark.skipif(IS_SIMULATED, reason="the simulator compiles nothing")


@pytest.fixture(autouse=True)
def without_libraries(driver, monkeypatch, resize_gpu):
    monkeypatch.setattr(driver, "blas", None)
    monkeypatch.setattr("graphops.cuda.ops.nn.convolution.find_dnn", lambda driver: None)
    monkeypatch.setattr(products, "TILES", products.TILES[-1:])
    resize_gpu(1)


@pytest.fixture
def feeds():
    return {}


@pytest.fixture
def whole(feeds, rng):
    """Return a fed tensor, which starts `skipped` elements into its memory."""

    def whole(*shape, dtype="float32", skipped=0):
        flat = placeholder(dtype, [skipped + int(np.prod(shape))])
        feeds[flat] = rng.integers(-3, 4, flat.shape).astype(as_dtype(dtype))
        return ops.Reshape(flat[skipped:], shape).output

    return whole


@pytest.fixture
def launched(session, graph, feeds):
    """Hold a result to the CPU's, and return the kernels that computed it."""

    def launched(y):
        np.testing.assert_array_equal(session.run(y, feeds), Session(graph, optimize=False).run(y, feeds), strict=True)
        names = re.findall(r"([\w.]+)\[1\]\(grid_size", session.explain(y, feeds).steps)
        return [name for name in names if name != "array.moving.copy"]

    return launched


def matmul(whole, rows, depth, columns, flips=(False, False), **options):
    a, b = (
        whole(*shape[:: -1 if flipped else 1], **options)
        for shape, flipped in zip([(rows, depth), (depth, columns)], flips, strict=True)
    )
    return ops.MatMul(a, b, transpose_a=flips[0], transpose_b=flips[1]).product


def dense(whole, y, dtype="float32"):
    return ops.Relu(y + whole(y.shape[-1], dtype=dtype) + whole(*y.shape, dtype=dtype)).activations


@pytest.mark.parametrize("quads", products.TILES, ids=str)
@pytest.mark.parametrize("flips", FLIPS, ids=str)
@pytest.mark.parametrize("excess", [4, 3], ids=["quads", "elements"])
def test_each_tile_with_ragged_edges(driver, monkeypatch, whole, launched, quads, flips, excess):
    monkeypatch.setattr(products, "TILES", [quads])
    tile = ProductTile(driver.side, *quads)
    y = matmul(whole, max(16, tile.rows) + excess, tile.slab + excess, tile.columns + excess, flips)
    assert launched(dense(whole, y)) == [TILED]


@pytest.mark.parametrize("skipped", [(1, 0), (0, 2)], ids=str)
def test_factors_that_have_quads_but_are_not_aligned(whole, launched, skipped):
    assert launched(whole(20, 8, skipped=skipped[0]) @ whole(8, 12, skipped=skipped[1])) == [TILED]


def test_stacks_that_broadcast(whole, launched):
    assert launched(whole(2, 1, 17, 4) @ whole(2, 2, 4, 12)) == [TILED]


def test_a_depth_of_several_chunks(driver, whole, launched):
    assert launched(matmul(whole, 4 * driver.side + 12, CHUNK + 4, 12)) == [TILED]


def test_infinity_meets_no_padding(whole, feeds, launched):
    y = matmul(whole, 17, 3, 9)
    for values in feeds.values():
        values[:] = abs(values) + 1
        values[[0, -1]] = np.inf
    assert launched(y) == [TILED]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_deep_product_is_split(driver, resize_gpu, whole, launched, dtype):
    resize_gpu(16)
    y = matmul(whole, 20, 32 * driver.side + 4, 12, dtype=dtype)
    assert launched(dense(whole, y, dtype)) == [TILED, SUM]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"] if IS_SIMULATED else ["float16", "float64"])
@pytest.mark.parametrize("depth", [8, 7])
def test_other_dtypes_need_no_casts(whole, launched, dtype, depth):
    assert launched(dense(whole, matmul(whole, 20, depth, 12, dtype=dtype), dtype)) == [TILED]


def test_halves_are_summed_in_float32(session):
    a, b = placeholder("bfloat16", [1, 300]), placeholder("bfloat16", [300, 1])
    assert session.run(a @ b, {a: np.ones((1, 300)), b: np.ones((300, 1))}) == 300  # bfloat16 would stop at 256.


@pytest.mark.parametrize("channels", [4, 3])
@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_a_convolution_is_one_product(whole, launched, channels, data_format):
    sizes = {"N": 2, "H": 4, "W": 5, "C": 2 * channels}
    x, settings = whole(*map(sizes.get, data_format)), {"strides": [1] * 4, "padding": "VALID"}
    y = ops.Conv2D(x, whole(2, 2, channels, 24), data_format=data_format, **settings)
    assert launched(dense(whole, y.output) if data_format == "NHWC" else y.output) == [TILED]


def test_a_convolution_of_halves_needs_no_casts(whole, launched):
    x, filter = whole(1, 4, 7, 4, dtype="float16"), whole(2, 2, 4, 12, dtype="float16")
    y = ops.Conv2D(x, filter, strides=[1] * 4, padding="VALID").output
    assert launched(dense(whole, y, "float16")) == [TILED]


@pytest.mark.parametrize("flips", FLIPS, ids=str)
@pytest.mark.parametrize(("rows", "columns"), [(1, 19), (19, 1), (6, 19), (19, 6)])
def test_thin_products(whole, launched, rows, columns, flips):
    assert launched(dense(whole, matmul(whole, rows, 21, columns, flips))) == [THIN]


@pytest.mark.parametrize("flipped", [False, True])
def test_a_deep_thin_product_is_split(driver, resize_gpu, whole, launched, flipped):
    resize_gpu(2)
    assert launched(dense(whole, matmul(whole, 2, 200 * driver.threads + 1, 2, (False, flipped)))) == [THIN, SUM]


def test_a_thin_product_whose_depth_has_several_axes(whole, launched):
    x, filter = whole(1, 2, 4, CHUNK // 3), whole(2, 2, CHUNK // 3, 2)
    assert launched(ops.Conv2D(x, filter, strides=[1] * 4, padding="VALID").output) == [THIN]


def test_with_no_depth_the_epilogue_remains(whole, launched):
    assert launched(dense(whole, matmul(whole, 20, 0, 18))) == [THIN]


@compiled_only
@pytest.mark.parametrize(("quads", "least"), [((2, 2), 0.8), ((2, 1), 0.8), ((1, 1), 0.7)], ids=str)
def test_the_main_loop_is_mostly_multiplications(quads, least):
    code = sass.instructions(Design(TILED, 16, (("dtype", "float32"), ("down", quads[0]), ("across", quads[1]))))
    loop = sass.inner_loop(code)
    names = [each.name for each in loop]
    assert sass.share(loop) >= least
    assert not sass.spills(code)
    assert {each.opcode for each in loop if each.name == "LDG"} == {"LDG.E.128"}
    assert "LDG" not in names[names.index("FFMA") :]  # The next slab is on its way while this one is multiplied.


@compiled_only
@pytest.mark.parametrize(("reach", "most"), [(1, 12), (4, 7)])
def test_a_thin_product_takes_few_instructions_for_each_term(reach, most):
    code = sass.instructions(Design(THIN, 16, (("dtype", "float32"), ("reach", reach))))
    loops = [loop for loop in sass.loops(code) if sass.mix(loop)["FFMA"] == 8 * reach]
    assert min(map(len, loops)) <= most * 8 * reach
    assert not sass.spills(code)
