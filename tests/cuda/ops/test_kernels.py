"""The paths of kernels that only certain sizes and values take."""

import re
import time
from types import SimpleNamespace

import numpy as np
import pytest

import graphops
from graphops import placeholder
from graphops.cuda.compiler import kernel
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.testing import run_op


@pytest.mark.skipif(not IS_SIMULATED, reason="only the simulator allocates shared memory as a kernel runs")
def test_simulated_threads_get_the_same_shared_memory_however_slowly_it_comes(rng, monkeypatch):
    def empty(*arguments):
        time.sleep(0.001)
        return np.empty(*arguments)

    monkeypatch.setattr("numba.cuda.simulator.kernelapi.np", SimpleNamespace(empty=empty, zeros=np.zeros, byte=np.byte))
    a, b = rng.normal(size=(2, 8, 8)).astype("f4")
    np.testing.assert_allclose(run_op("MatMul", device="cuda", a=a, b=b).product, a @ b, atol=1e-5)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_long_sum_takes_several_passes(driver, rng, axis):
    x = np.moveaxis(rng.uniform(size=(2, 150 * driver.threads)).astype("f4"), 1, axis)
    np.testing.assert_allclose(run_op("Mean", device="cuda", input=x, axis=axis).output, x.mean(axis, float), rtol=1e-6)


@pytest.mark.parametrize(("op", "function"), [("Sin", np.sin), ("Cos", np.cos), ("Tan", np.tan)])
def test_angles_of_any_size_are_reduced_exactly(rng, op, function):
    x = (rng.choice([-1, 1], 130) * rng.uniform(1, 2, 130) * 2.0 ** np.arange(-3, 127)).astype("f4")
    x = np.append(x, np.float32([0, 1e-20, np.pi, np.pi / 2, np.inf, np.nan]))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(run_op(op, device="cuda", x=x).y, function(x.astype(float)), rtol=4 * 2**-23)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_fused_product_is_rounded_before_it_is_added(driver, session, rng, dtype):
    x, y, values = placeholder(dtype, [9]), placeholder(dtype, [9]), rng.normal(size=9)
    before = set(driver.kernels)
    assert not session.run(x * x - y * y, {x: values, y: values}).any()
    (design,) = (each for each in driver.kernels.keys() - before if each.name == "math.elementwise.fused_kernel")
    assert IS_SIMULATED or set(re.findall(r"(?:fma|mul)\.(?:rn|f\d+)", kernel.ptx_of(design))) == {"mul.rn"}


def test_the_last_of_repeated_indices_wins():
    indices, updates = np.int32([[1], [0], [1]] * 9), np.arange(27.0)
    (result,) = run_op("TensorScatterUpdate", device="cuda", tensor=np.zeros(3), indices=indices, updates=updates)
    assert result.tolist() == [25, 26, 0]


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator links nothing")
def test_a_linker_that_is_older_than_the_compiler_says_so(monkeypatch):
    monkeypatch.setattr(kernel, "ptx_of", lambda design: ".version 99.0\n.target sm_75\n")
    with pytest.raises(graphops.FailedPreconditionError, match=r"nvJitLink refuses.*99\.0"):
        kernel.machine_code(kernel.Design("from.the_future", 16, ()), "sm_90")
