"""Our own kernels for pools and convolutions, on the paths that the ops' samples do not take."""

import re

import numpy as np
import pytest

import graphops
from graphops import ops, placeholder
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.cuda.compiler.kernel import Design
from graphops.cuda.ops.nn import convolution, pooling, windows
from tests.cuda import sass


@pytest.fixture(autouse=True)
def without_cudnn(monkeypatch):
    monkeypatch.setattr(convolution, "find_dnn", lambda driver: None)


def convolved(x, filter, stride=1):
    return ops.Conv2D(x, filter, strides=[1, stride, stride, 1], padding="SAME").output


def assert_as_on_cpu(session, fetches, feeds, tolerance=1e-5):
    with graphops.Session(session.graph) as cpu:
        for found, wanted in zip(session.run(fetches, feeds), cpu.run(fetches, feeds), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


def launches_of(session, fetches, feeds):
    """Return the names of what each run launches."""
    return re.findall(r"(?m)^ +([a-z][\w.]+)\[1\]\(", session.explain(fetches, feeds).steps.rpartition("steps:")[2])


def with_gradients(y, inputs, rng):
    """Return fetches, and feeds for the inputs and for the gradient of `y`."""
    grad = placeholder(y.dtype, y.shape)
    feeds = {each: rng.normal(size=each.shape) / 2 for each in (*inputs, grad)}
    return [y, *graphops.gradients(y, inputs, grad)], feeds


@pytest.mark.parametrize(
    ("dtype", "channels", "attrs"),
    [
        ("float32", 8, {"strides": [1, 2, 2, 1]}),
        ("float32", 5, {"dilations": [1, 2, 3, 1]}),
        ("float32", 4, {"strides": [1, 4, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 4, 1, 0, 3, 0, 0]}),
        ("float16", 8, {}),
    ],
)
def test_a_depthwise_convolution_copies_nothing(session, rng, dtype, channels, attrs):
    x, filter = placeholder(dtype, [2, 6, 7, channels]), placeholder(dtype, [3, 2, channels, 1])
    y = ops.DepthwiseConv2dNative(x, filter, **{"strides": [1] * 4, "padding": "SAME"} | attrs).output
    fetches, feeds = with_gradients(y, [x, filter], rng)
    assert_as_on_cpu(session, fetches, feeds, 1e-5 if dtype == "float32" else 2e-3)
    assert launches_of(session, fetches[:2], feeds) == ["nn.convolution.depthwise"] * 2


@pytest.mark.parametrize(("pool", "launches"), [(ops.MaxPool, 3), (ops.AvgPool, 2)])
@pytest.mark.parametrize("first", [0, 1])
def test_a_pool_copies_nothing_and_need_not_be_aligned(session, rng, pool, launches, first):
    flat = placeholder("float32", [first + 2 * 5 * 4 * 4])
    x = ops.Reshape(flat[first:], [2, 5, 4, 4]).output
    y = pool(x, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="SAME").output
    grad = placeholder("float32", y.shape)
    fetches, feeds = (
        [y, *graphops.gradients(y, [x], grad)],
        {each: rng.normal(size=each.shape) for each in (flat, grad)},
    )
    assert_as_on_cpu(session, fetches, feeds)
    assert len(launches_of(session, fetches, feeds)) == launches


@pytest.mark.parametrize("pool", [ops.MaxPool, ops.AvgPool])
def test_a_pool_takes_in_a_border_of_zeros(session, rng, pool):
    x = placeholder("float32", [1, 5, 4, 3])
    y = pool(ops.Pad(x, [[0, 0], [1, 1], [2, 0], [0, 0]]), ksize=[1, 3, 3, 1], strides=[1, 2, 1, 1], padding="VALID")
    feeds = {x: rng.normal(-1, size=x.shape)}
    assert_as_on_cpu(session, [y.output], feeds)
    assert len(launches_of(session, y, feeds)) == 1


@pytest.mark.parametrize("pool", [ops.MaxPool, ops.AvgPool])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_threads_share_a_large_window(session, rng, pool, dtype):
    x = placeholder(dtype, [1, 12, 13, 2])
    y, feeds = pool(x, ksize=[1, 12, 12, 1], strides=[1] * 4, padding="VALID").output, {x: rng.normal(size=x.shape)}
    assert_as_on_cpu(session, [y], feeds, 1e-5 if dtype == "float32" else 1e-3)
    assert any(name.startswith("math.reductions") for name in launches_of(session, y, feeds))


def test_the_largest_strides_and_windows_overflow_nothing(session, rng):
    x, most = placeholder("float32", [1, 3, 4, 1]), 2**31 - 1
    y = ops.MaxPool(x, ksize=[1, most, 2, 1], strides=[1, 1, most, 1], padding="SAME").output
    assert_as_on_cpu(session, *with_gradients(y, [x], rng))


def test_what_is_too_large_to_count_is_a_product_or_is_refused(session, rng, monkeypatch):
    monkeypatch.setattr(pooling, "LIMIT", 9)
    monkeypatch.setattr(windows, "LIMIT", 9)
    x = placeholder("float32", [1, 3, 3, 2])
    y = ops.DepthwiseConv2dNative(x, np.ones((2, 2, 2, 1), "f4"), strides=[1] * 4, padding="SAME").output
    assert_as_on_cpu(session, [y], feeds := {x: rng.normal(size=x.shape)})
    assert "nn.convolution.depthwise" not in launches_of(session, y, feeds)
    with pytest.raises(graphops.UnimplementedError, match="images of fewer than 9"):
        session.run(ops.MaxPool(x, ksize=[1, 2, 2, 1], strides=[1] * 4, padding="SAME"), feeds)


@pytest.mark.parametrize("pool", [ops.MaxPool, ops.AvgPool])
def test_a_pool_cuts_a_batch_that_is_too_large_to_count(session, rng, monkeypatch, pool):
    monkeypatch.setattr(pooling, "LIMIT", 40)
    x = placeholder("float32", [5, 3, 3, 3])
    y = pool(x, ksize=[1, 2, 2, 1], strides=[1] * 4, padding="SAME").output
    fetches, feeds = with_gradients(y, [x], rng)
    assert_as_on_cpu(session, fetches, feeds)
    assert len(launches_of(session, y, feeds)) == 3


@pytest.mark.parametrize(("taps", "launches"), [(2, 1), (3, 2)])
def test_a_transposed_convolution_multiplies_no_zeros(session, rng, taps, launches):
    grad, filter = placeholder("float32", [1, 2, 3, 4]), placeholder("float32", [taps, taps, 2, 4])
    x = ops.Conv2DBackpropInput([1, 4, 6, 4], filter, grad, strides=[1, 2, 2, 1], padding="SAME").output
    feeds = {each: rng.normal(size=each.shape) for each in (grad, filter)}
    feeds[filter][0, 0, 0, 0] = np.inf
    assert_as_on_cpu(session, [x], feeds)
    assert len(launches_of(session, x, feeds)) == launches


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator compiles nothing")
@pytest.mark.parametrize(
    ("name", "options"), [("pooling.maxima", {}), ("convolution.depthwise", {"is_transposed": False})]
)
def test_the_machine_code_loads_vectors_and_spills_nothing(name, options):
    code = sass.instructions(Design(f"nn.{name}", 16, (("dtype", "float32"), *options.items())))
    assert {"LDG.E.128", "STG.E.128"} <= {instruction.opcode for instruction in code}
    assert not sass.spills(code)
