"""Scans within a warp, a block, and several blocks."""

import numpy as np
import pytest

from graphops import ops, placeholder
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.cuda.ops.math.kernels.scans import ROWS
from graphops.cuda.tape.writer import GpuWriter
from ops_registry.core.sizes import hint_of


@pytest.fixture
def grids(monkeypatch):
    """The number of blocks of each launch that is traced, but for copies of results, which are then removed."""
    grids, call_blocks = [], GpuWriter.call_blocks

    def noted(self, kernel, blocks, *arguments, **options):
        grids.extend([hint_of(blocks)] if kernel.name != "array.moving.copy" else [])
        call_blocks(self, kernel, blocks, *arguments, **options)

    monkeypatch.setattr(GpuWriter, "call_blocks", noted)
    return grids


def as_the_reference(session, op, x, axis, rtol=0, **options):
    node = op(fed := placeholder(x.dtype, x.shape), axis, **options)
    with np.errstate(all="ignore"):
        expected = node.reference(x, np.array(axis)).astype(x.dtype)
    np.testing.assert_allclose(session.run(node.out, {fed: x}).astype(float), expected.astype(float), rtol=rtol)


@pytest.mark.parametrize("inner", [1, 3, 37])
@pytest.mark.parametrize("tiles", [0.02, 0.3, 1.1])
def test_teams_of_each_size_and_spacing(session, driver, rng, inner, tiles):
    length = 1 + int(tiles * ROWS * driver.threads / min(inner, driver.warp))
    x = rng.integers(-9, 9, (3 if inner < driver.warp else 1, length, inner)).astype("f4")
    as_the_reference(session, ops.Cumsum, x, 1, exclusive=tiles < 1, reverse=inner == 3)


@pytest.mark.parametrize(("inner", "exclusive", "reverse"), [(1, False, False), (1, True, True), (2, True, False)])
def test_few_long_sequences_are_shared_among_blocks(session, driver, rng, grids, inner, exclusive, reverse):
    x = rng.integers(-9, 9, (9 * ROWS * driver.threads // inner + 5, inner)).astype("f4")
    as_the_reference(session, ops.Cumsum, x, 0, exclusive=exclusive, reverse=reverse)
    assert len(grids) == 2
    assert min(grids) >= 5


def test_one_trace_serves_many_lengths(session, grids):
    x = placeholder("float32", [None, None])
    y = ops.Cumsum(x, -1).out
    for shape in [(2, 3), (5, 20), (3, 70)]:
        np.testing.assert_equal(session.run(y, {x: np.ones(shape)}), np.ones(shape).cumsum(1))
    assert len(grids) == 1


def test_rounding_errors_add_up_slowly_in_one_block(session, driver, grids, resize_gpu):
    resize_gpu(1)
    as_the_reference(
        session, ops.Cumsum, np.full((70 if IS_SIMULATED else 700) * ROWS * driver.threads, 1.1, "f4"), 0, 1e-6
    )
    assert grids == [1]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_stretch_of_factors_may_overflow_where_no_product_does(session, dtype):
    huge, tiny = np.finfo(dtype).max / 3, np.finfo(dtype).smallest_subnormal
    rows = [
        [0, -huge, huge, huge],
        [np.inf, tiny, tiny, -tiny],
        [1 / huge, huge, huge, 1 / huge],
        [6 * tiny, 0.5, -huge, 1],
        [2, 0, np.inf, 1],
        [np.nan, 0, 1, 1],
    ]
    as_the_reference(session, ops.Cumprod, np.array(rows, dtype), 1, 8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("op", [ops.Cumprod, ops.CumulativeLogsumexp])
def test_the_other_scans_carry_their_totals_between_blocks(session, driver, rng, op):
    x = rng.choice([0.5, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -2], 5 * ROWS * driver.threads).astype("f4")
    as_the_reference(session, op, x, 0, 1e-6, reverse=True)


def test_halves_take_one_launch_and_are_rounded_once(session, grids):
    as_the_reference(session, ops.Cumsum, np.float16([2048] + [1] * 40), 0)
    assert len(grids) == 1
