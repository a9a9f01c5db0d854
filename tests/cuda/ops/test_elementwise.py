"""How fused kernels share out their elements, and how teams combine theirs."""

import numpy as np
import pytest

from graphops import ops, placeholder
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.cuda.compiler.kernel import machine_code
from graphops.cuda.ops.math import folding
from graphops.testing import run_op
from tests.cuda import sass


@pytest.fixture(autouse=True)
def small_gpu(resize_gpu):
    """Modest sizes then give a thread several passes."""
    resize_gpu(1)


def test_rows_of_any_width_are_cut_into_pieces(driver, session, rng):
    x, y, warp = placeholder("float32"), placeholder("float32"), driver.warp
    pairs = [((3, width), (width,)) for width in (1, 3, warp + 1, 4 * warp, 9 * warp - 1)]
    pairs += [((70 * driver.threads + 1,), ()), ((9, 4 * driver.threads + 1), (9, 1)), ((2, 1, 3, 5), (3, 1, 5))]
    for shapes in pairs:
        a, b = (rng.standard_normal(shape, "f4") for shape in shapes)
        np.testing.assert_array_equal(session.run(x + y, {x: a, y: b}), a + b, strict=True)


def test_teams_of_any_size_take_a_row(driver, session, rng):
    x, threads = placeholder("float32", [None, None]), driver.threads
    y = ops.Softmax(x).softmax
    for shape in (3, 1), (5, 2), (3, driver.warp + 1), (3, 2 * threads - 1), (35, threads + 1), (1, 257 * threads):
        powers = np.exp(values := rng.standard_normal(shape, "f4"), dtype=float)
        np.testing.assert_allclose(session.run(y, {x: values}), powers / powers.sum(1, keepdims=True), rtol=1e-5)


def test_a_team_may_have_any_spacing(driver, rng, monkeypatch):
    x = rng.integers(-1000, 1000, (driver.threads + 1, 3))
    for team in (1 << bits for bits in range(driver.threads.bit_length())):
        for spacing in {1, driver.threads // team}:
            monkeypatch.setattr(folding, "choose_team", lambda *_, seating=(team, spacing): seating)
            np.testing.assert_array_equal(run_op("Sum", device="cuda", input=x, axis=0).output, x.sum(0))


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator compiles nothing")
def test_a_layer_norm_keeps_several_loads_in_flight_and_divides_outside_its_loops(driver, session):
    x, residual, gain = (placeholder("float32", shape) for shape in ([2, 9], [2, 9], [9]))
    centred = x + residual - ops.Mean(x + residual, -1, keep_dims=True)
    y = centred * ops.Rsqrt(ops.Mean(ops.Square(centred), -1, keep_dims=True)) * gain
    before = set(driver.kernels)
    session.run(y, {tensor: np.ones(tensor.shape, "f4") for tensor in (x, residual, gain)})
    (design,) = (each for each in driver.kernels.keys() - before if each.name == "math.elementwise.fused_kernel")
    code = sass.instructions(design)
    storing = sass.mix(min((loop for loop in sass.loops(code) if sass.mix(loop)["STG"]), key=len))
    assert (storing["LDG"], storing["STG"], storing["CALL"], storing["MUFU"]) == (12, 4, 0, 0)
    assert "SHFL.BFLY" in {each.opcode for each in code}
    assert sass.mix(code)["BAR"] == 4
    assert not sass.spills(code)
    assert sass.registers_of(machine_code(design, "sm_90")[1]) <= 64


def test_float16_is_converted_as_numpy_does(session):
    x, halves = placeholder("float32", [None]), np.arange(0, 1 << 16, 251 if IS_SIMULATED else 1, "u2").view("f2")
    with np.errstate(over="ignore", invalid="ignore"):
        exact = halves.astype("f4")
        values = np.concatenate([exact, (exact.view("u4") + 0x1000).view("f4"), np.float32([65519, 65520, 2.0**-25])])
        expected = values.astype("f2")
    narrow = ops.Cast(x, DstT=np.float16).y
    for result in session.run([narrow, ops.Cast(narrow, DstT=np.float32).y], {x: values}):
        np.testing.assert_array_equal(result, expected)
