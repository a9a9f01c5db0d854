"""A rewrite changes only how a sum of products is rounded, also on zeros, infinities and extreme scales.

`optimize=False` runs a graph as it is written, but for Winograd's algorithm, which is held to the reference.
"""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphops
from graphops import Session, ops, placeholder
from graphops import functional as F
from graphops.runtime.requests import Request
from ops_registry.core.inference import evaluate

ONES = [1, 1, 1, 1]
ROUNDER = 12582912.0  # Adding it rounds a float32 to an integer.
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan]
EXTREME = [1e-44, 1e-37, 1e-20, 1e-7, 1e7, ROUNDER, 1e20, 3e38]

seeds = st.integers(0, 2**32 - 1)
numbers = st.sampled_from([1.0, -0.3, 7.0]) | st.sampled_from(SPECIAL + EXTREME)
holders = pytest.mark.parametrize("hold", [graphops.constant, graphops.variable], ids=["constants", "variables"])


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def sprinkled(rng, array, value):
    array.flat[rng.integers(array.size, size=2)] = value
    return array


def flushed(array):
    """A number too small to be normal counts as zero, whether it is copied or computed."""
    return np.where(abs(array) < 2.0**-126, 0, array)


def both_ways(y, feeds):
    return [Session(y.graph, optimize=optimize).run(y, feeds) for optimize in (True, False)]


def assert_within_rounding(actual, expected, magnitude):
    """`magnitude` is the sum of the magnitudes of each result's terms. Below 1e-30, a term may have underflowed."""
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    bound = 2e-6 * np.nan_to_num(magnitude, nan=0)[is_finite] + 1e-30
    np.testing.assert_array_less(abs(actual[is_finite] - expected[is_finite].astype(float)), bound)


def kernels(session, y, feeds):
    """Return the types of the nodes that each call runs."""
    plan = session._plan(Request.of(session.graph, y, feeds))[0]
    return [op.type for segment in plan.body.segments for op in segment.operations if op.type != "Check"]


PRODUCTS = {  # the shapes of the input, of the weights and of a value for each channel
    "matrix": ((3, 8), (8, 5), (5,), operator.matmul),
    "transposed": ((3, 8), (5, 8), (5,), lambda x, w: ops.MatMul(x, w, transpose_b=True).product),
    "depthwise": (
        (1, 3, 3, 5),
        (2, 2, 5, 1),
        (5,),
        lambda x, w: ops.DepthwiseConv2dNative(x, w, strides=ONES, padding="SAME").output,
    ),
    "channels first": (
        (1, 2, 3, 3),
        (2, 2, 2, 5),
        (5, 1, 1),
        lambda x, w: ops.Conv2D(x, w, strides=ONES, padding="VALID", data_format="NCHW").output,
    ),
}


@holders
@settings(max_examples=150)
@given(
    seed=seeds,
    product=st.sampled_from(list(PRODUCTS)),
    sizes=st.tuples(st.sampled_from([1, 1e-10, 1e10]), st.sampled_from([1, 1e-15, 1e15])),
    specials=st.tuples(*[st.sampled_from([0.0, 0.0, *SPECIAL])] * 2),
    steps=st.lists(
        st.tuples(st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv]), numbers),
        min_size=1,
        max_size=4,
    ),
)
def test_scales_and_shifts_after_a_product(hold, seed, product, sizes, specials, steps):
    rng, (*shapes, per_channel, multiply) = np.random.default_rng(seed), PRODUCTS[product]
    inputs, weights = (
        sprinkled(rng, floats(rng, *shape) * np.float32(size), special)
        for shape, size, special in zip(shapes, sizes, specials, strict=True)
    )
    with graphops.Graph(), np.errstate(all="ignore"):
        y = multiply(x := placeholder("float32", inputs.shape), hold(weights))
        magnitude = evaluate(y.op, [abs(inputs), abs(weights)])[0].astype(float)
        for step, value in steps:
            values = sprinkled(rng, floats(rng, *per_channel), value)
            y = step(y, hold(values))
            magnitude = (operator.add if step is operator.sub else step)(magnitude, abs(values))
    assert_within_rounding(*both_ways(y, {x: inputs}), magnitude)


@holders
@pytest.mark.parametrize("bias", [0.0, 1e-7])
def test_a_weight_is_not_lost_to_underflow(graph, rng, hold, bias):
    x = placeholder("float32", [3, 8])
    y = x @ hold(floats(rng, 8, 5) * np.float32(1e-30)) * hold(1e-10) + hold(bias)
    np.testing.assert_array_equal(*both_ways(y, {x: floats(rng, 3, 8) * 1e30}))


@holders
@pytest.mark.parametrize(
    "steps",
    [
        lambda y, hold: y + hold(ROUNDER) - hold(ROUNDER),
        lambda y, hold: (y * hold(2.0**-20) + hold(12.0) - hold(12.0)) * hold(2.0**20),
        lambda y, hold: (y + hold(ROUNDER)) * hold(2.0**-20) - hold(11.0),
    ],
)
@pytest.mark.parametrize("depth", [8, 3000])
def test_a_shift_still_rounds(graph, rng, hold, steps, depth):
    x, eighths = placeholder("float32", [9, depth]), rng.integers(-8, 9, (9, depth)) / 8
    y = steps(x @ hold(rng.integers(-2, 3, (depth, 20)).astype(np.float32)), hold)
    np.testing.assert_array_equal(*both_ways(y, {x: eighths}))


@holders
@pytest.mark.parametrize(
    "threshold",
    [F.floor, lambda y: ops.Cast(y, DstT="int32").y, lambda y: y >= 1, lambda y: ops.ArgMax(y, 1).output, ops.Sign],
)
def test_what_reaches_a_threshold_keeps_its_rounding(graph, rng, hold, threshold):
    x = placeholder("float32", [200, 8])
    y = ops.Relu(x @ hold(rng.integers(-3, 4, (8, 20)).astype(np.float32)) / hold(7.0)).activations
    np.testing.assert_array_equal(*both_ways(threshold(y).as_tensor(), {x: rng.integers(-3, 4, x.shape)}))


@pytest.mark.parametrize("power", [3, -0.5])
def test_a_power_that_reaches_a_threshold_keeps_its_rounding(graph, rng, power):
    x, limits = placeholder("float32", [999]), placeholder("float32", [999])
    bases = abs(floats(rng, 999))
    exact = Session(graph, optimize=False).run(x**power, {x: bases})
    assert Session(graph).run(ops.Equal(x**power, limits).z, {x: bases, limits: exact}).all()


@pytest.mark.parametrize("activation", [ops.Relu, ops.LeakyRelu])
def test_a_layer_stays_one_kernel_and_follows_its_variables(graph, session, rng, activation):
    x, skip = placeholder("float32", [3, 8]), placeholder("float32", [3, 5])
    weights, scale, new = graphops.variable(floats(rng, 8, 5)), graphops.variable(floats(rng, 5)), placeholder("f4")
    y = activation((x @ weights + floats(rng, 5)) / scale + floats(rng, 5) + skip).as_tensor()
    feeds, plain = {x: floats(rng, 3, 8), skip: floats(rng, 3, 5)}, Session(graph, optimize=False)
    assign = scale.assign(new)
    for value, is_folded in [(2, True), (0, False), (-3, True), (1e-30, False), (np.inf, False), (1e9, True)]:
        for each in (session, plain):
            each.run(assign, {new: [value, 1, 2, 3, 4]})
        actual, expected = session.run(y, feeds), plain.run(y, feeds)
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
        assert np.array_equal(actual, expected) != is_folded  # Folding shows in the last bits.
    assert kernels(session, y, feeds) == ["FusedProduct"]


def test_a_loop_on_the_tape_follows_its_variables(graph, session, rng):
    x, weights, scale = placeholder("float32", [2, 8]), floats(rng, 8, 8), graphops.variable(2.0)
    _, y = graphops.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, F.tanh(h @ weights / scale)), (0, x))
    feeds = {x: (expected := floats(rng, 2, 8))}
    assert not session.explain(y, feeds).in_python
    session.run(y, feeds)
    session.run(scale.assign(0.0))
    for _ in range(3):
        expected = np.sign(expected @ weights)
    np.testing.assert_array_equal(session.run(y, feeds), expected)


@holders
def test_channels_that_training_has_switched_off_are_still_folded(graph, session, rng, hold):
    x, weights = placeholder("float32", [40, 8]), hold(floats(rng, 8, 3) * np.float32([1, 1e-33, 1]))
    y = x @ weights * np.float32([3, 1e-8, 0]) + np.float32([1, 2, 3])
    feeds = {x: floats(rng, 40, 8)}
    feeds[x][0, 0] = np.inf
    actual, expected = both_ways(y, feeds)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    assert not np.array_equal(actual, expected, equal_nan=True)  # Folding shows in the last bits.
    assert kernels(session, y, feeds) == ["FusedProduct"]


EXACT = {
    "ones": lambda x, c: 1 * x * 1 / 1 - 0.0,
    "negations": lambda x, c: -ops.Neg(-x).y * c,
    "broadcast": lambda x, c: ops.Fill(ops.Shape(x), c).output / x,
    "transposes": lambda x, c: ops.Transpose(ops.Transpose(x, [1, 0]).y * c - c, [1, 0]).y,
    "mask": lambda x, c: ops.SelectV2(ops.Fill(ops.Shape(x), True) & (x > c), x, c).output,
    "dropout": lambda x, c: x * F.floor(1 + ops.RandomUniform(ops.Shape(x), dtype="float32").output),
    "group": lambda x, c: (x * c + x) / c - x * x,
    "sections": lambda x, c: operator.mul(*ops.Split(1, x * c + c, num_split=2).output),
    "epilogue": lambda x, c: ops.LeakyRelu(x[:, :1] @ np.ones((1, 8), "f4") + c + x).as_tensor(),
    "border": lambda x, c: (
        ops.MaxPool(
            ops.Pad(ops.Reshape(x * c, [1, 4, 8, 1]), [[0, 0], [1, 1], [1, 1], [0, 0]]),
            ksize=[1, 2, 2, 1],
            strides=ONES,
            padding="VALID",
        ).output
    ),
}


@holders
@pytest.mark.parametrize("name", EXACT)
@settings(max_examples=12)
@given(seed=seeds, value=numbers)
def test_other_rewrites_change_no_value(hold, name, seed, value):
    rng, edges = np.random.default_rng(seed), np.float32(SPECIAL + EXTREME[1:])
    with graphops.Graph():
        y = EXACT[name](x := placeholder("float32", [4, 8]), hold(np.float32(value)))
    inputs = rng.permutation(np.r_[edges, -edges, floats(rng, 8)]).reshape(4, 8)
    np.testing.assert_array_equal(*map(flushed, both_ways(y, {x: inputs})))


@pytest.mark.parametrize("exponent", [1, 2, -1, 0.5])
@given(seed=seeds)
def test_a_small_power_is_correctly_rounded(exponent, seed):
    """The C library's `pow`, which runs as written, is off by one bit now and then."""
    edges = np.float32(SPECIAL + EXTREME[1:])
    inputs = np.r_[edges, -edges, floats(np.random.default_rng(seed), 1000)]
    with graphops.Graph() as graph, np.errstate(all="ignore"):
        y = (x := placeholder("float32", inputs.shape)) ** exponent
        exact = np.float32(np.float_power(np.float64(inputs), np.full(inputs.shape, exponent)))
    np.testing.assert_array_equal(flushed(Session(graph).run(y, {x: inputs})), flushed(exact))


BORDER = [[0, 0], [2, 2], [2, 2], [0, 0]]
PADDED = {
    "Conv2D": lambda x, w: ops.Conv2D(ops.Pad(x, BORDER), w, strides=ONES, padding="VALID"),
    "depthwise": lambda x, w: ops.DepthwiseConv2dNative(ops.Pad(x, BORDER), w, strides=ONES, padding="VALID"),
    "groups": lambda x, w: ops.Conv2D(x, ops.Reshape(w[..., 0], [3, 3, 1, -1]), strides=ONES, padding="SAME"),
    "blocks": lambda x, w: ops.BatchToSpaceND(
        ops.DepthwiseConv2dNative(ops.SpaceToBatchND(x, [2, 2], BORDER[1:3]), w, strides=ONES, padding="VALID"),
        [2, 2],
        [[0, 0], [0, 0]],
    ),
}


@holders
@pytest.mark.parametrize("name", PADDED)
@settings(max_examples=15)
@given(seed=seeds, special=st.sampled_from(SPECIAL), outputs=st.sampled_from([1, 2, 64]))
def test_the_zeros_of_a_padding_are_multiplied(hold, name, seed, special, outputs):
    rng = np.random.default_rng(seed)
    images, filter = (rng.integers(-3, 4, shape).astype("f4") for shape in [(2, 6, 8, 35), (3, 3, 35, outputs)])
    with graphops.Graph():
        y = PADDED[name](x := placeholder("float32", images.shape), hold(sprinkled(rng, filter, special))).output
    np.testing.assert_array_equal(*both_ways(y, {x: images}))


def causal(rng, filter):
    filter[2] = 0
    return filter


FILTERS = {
    "dense": lambda rng, filter: filter,
    "pruned": lambda rng, filter: filter * (rng.random(filter.shape) < 0.3),
    "causal": causal,
    "positive": lambda rng, filter: abs(filter) * (rng.random(filter.shape) < 0.5),
}


def convolved(hold, filter, images, **options):
    """Return the result, the exact one, and the sums of the magnitudes of the terms."""
    with graphops.Graph() as graph:
        op = ops.Conv2D(x := placeholder("float32", images.shape), hold(filter), strides=ONES, padding="SAME")
    session = Session(graph, **options)
    assert kernels(session, op.output, [x]) == ["WinogradConvolution"]
    exact, magnitude = (evaluate(op, operands)[0] for operands in ([images, filter], [abs(images), abs(filter)]))
    return session.run(op.output, {x: images}), exact, magnitude


@holders
@pytest.mark.parametrize("kind", FILTERS)
@settings(max_examples=30)
@given(
    seed=seeds,
    spike=st.sampled_from([*SPECIAL, 100, 1e4, -1e9, 1e30]),
    size=st.sampled_from([1, 1e-20, 1e20]),
    density=st.sampled_from([1, 0.03]),
)
def test_winograd_lets_no_pixel_through_a_zero_tap(hold, kind, seed, spike, size, density):
    rng = np.random.default_rng(seed)
    filter = FILTERS[kind](rng, floats(rng, 3, 3, 64, 64)) / np.float32(size)
    images = np.maximum(floats(rng, 1, 9, 10, 64), 0) * (rng.random((9, 10, 64)) < density) * np.float32(size)
    images = sprinkled(rng, images, spike * min(size, 1))
    actual, exact, magnitude = convolved(hold, filter, images)
    # The error is relative to the largest pixel near by, which is at most 64 times the others.
    assert_within_rounding(
        actual, exact, magnitude + (magnitude > 0) * np.median(magnitude[np.isfinite(magnitude)]) * 16
    )
    assert kind != "positive" or not (actual[exact >= 0] < 0).any()


def test_winograd_serves_an_ordinary_filter_and_follows_its_variable(graph, session, rng):
    x, new = placeholder("float32", [1, 12, 12, 64]), placeholder("float32")
    filter = graphops.variable(floats(rng, 3, 3, 64, 64))
    y, direct = (ops.Conv2D(x, weights, strides=ONES, padding="SAME").output for weights in (filter, new))
    images, assign = np.maximum(floats(rng, *x.shape), 0), filter.assign(new)
    for kind, is_direct in [("dense", False), ("causal", True), ("pruned", True), ("positive", True)]:
        session.run(assign, feeds := {new: FILTERS[kind](rng, floats(rng, 3, 3, 64, 64))})
        is_equal = session.run(y, {x: images}) == session.run(direct, {x: images} | feeds)
        assert is_equal.all() if is_direct else is_equal.mean() < 0.3  # Winograd shows in the last bits.


def test_a_channel_has_no_effect_through_its_zero_taps(rng):
    filter, images = floats(rng, 3, 3, 64, 64), floats(rng, 1, 12, 12, 64)
    filter[1:, :, 5] = 0  # It is read only from the row above, which the first row lacks.
    before = convolved(graphops.constant, filter, images)[0]
    images[..., 5] = 1e4
    np.testing.assert_array_equal(convolved(graphops.constant, filter, images)[0][0, 0], before[0, 0])


def test_winograd_decides_alike_on_any_number_of_threads(rng, vector_bits):
    filter, images = floats(rng, 3, 3, 64, 64), sprinkled(rng, np.maximum(floats(rng, 2, 40, 40, 64), 0), 1e6)
    np.testing.assert_array_equal(*(convolved(graphops.constant, filter, images, threads=n)[0] for n in (1, 3)))


@holders
@settings(max_examples=60)
@given(
    seed=seeds,
    length=st.sampled_from([5, 600]),
    size=st.sampled_from([1, 1e-25, 5e37]),
    divisor=st.sampled_from([8, 1e30, 0, np.inf]),
    specials=st.tuples(*[st.sampled_from([0.0, 0.0, *SPECIAL])] * 2),
)
def test_attention(hold, seed, length, size, divisor, specials):
    rng, shapes = np.random.default_rng(seed), [(2, 3, 4), (2, 4, length), (2, length, 6), (3, length)]
    with graphops.Graph() as graph:
        queries, keys, values, bias = inputs = [placeholder("float32", shape) for shape in shapes]
        y = ops.Softmax(queries @ keys / hold(np.float32(divisor)) + bias).softmax @ values
    feeds = {tensor: floats(rng, *tensor.shape) for tensor in inputs}
    feeds[values] = sprinkled(rng, abs(feeds[values]) * np.float32(size), specials[0])
    sprinkled(rng, feeds[bias], specials[1])
    assert kernels(Session(graph), y, feeds) == ["Attention"]
    assert_within_rounding(*both_ways(y, feeds), np.full(y.shape, 2 * size))


@holders
@settings(max_examples=30)
@given(seed=seeds, size=st.sampled_from([1, 1e-15, 1e15]), specials=st.tuples(*[st.sampled_from(SPECIAL)] * 2))
def test_hoisted_projections(hold, seed, size, specials):
    rng = np.random.default_rng(seed)
    inputs = sprinkled(rng, floats(rng, 6, 3, 4) * np.float32(size), specials[0])
    weights, state = sprinkled(rng, floats(rng, 6, 5), specials[1]), floats(rng, 3, 2)
    with graphops.Graph():
        x, held = placeholder("float32", inputs.shape), hold(weights)
        _, y = graphops.while_loop(
            lambda t, _: t < 3,
            lambda t, total: (t + 1, total + ops.ConcatV2([x[t], state], 1) @ held),
            (0, np.zeros((3, 5), "f4")),
        )
    with np.errstate(invalid="ignore"):
        magnitude = np.hstack([abs(inputs[:3]).sum(0), 3 * abs(state)]) @ abs(weights)
    assert_within_rounding(*both_ways(y, {x: inputs}), magnitude)


def test_a_sum_of_halves_is_not_split(graph):
    x, weights = placeholder("float16", [2, 1, 1]), np.float16([[300], [-300]])
    y = sum(ops.ConcatV2([x[t], np.float16([[300]])], 1) @ weights for t in range(2))
    assert Session(graph).run(y, {x: np.full(x.shape, 300)}) == 0


def test_a_batch_norm_subtracts_a_large_mean_before_it_scales(session):
    x = graphops.placeholder("float32", [1, 1, 2, 1])
    y = ops.FusedBatchNormV3(x, [0.3], [0.0], [1e7], [1.0], epsilon=0.0, is_training=False).y
    np.testing.assert_allclose(session.run(y, {x: [[[[1e7], [1e7 + 1]]]]}).ravel(), [0, 0.3], 1e-4)
