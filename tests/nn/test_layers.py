"""Convolution, batch normalization, the attention cache, models of several layers, and dropout in loops."""

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, nn
from graphops import functional as F


def test_a_causal_convolution_with_pytorchs_weights(session, rng):
    weight, bias, x = rng.normal(size=(4, 1, 3)), rng.normal(size=4), rng.normal(size=(2, 5, 2))
    layer = nn.Conv1D(2, 4, 3, padding="causal", dilation=2, groups=2)
    layer.load_pytorch(session, {"weight": weight, "bias": bias})
    padded = np.pad(x, [(0, 0), (4, 0), (0, 0)]).repeat(2, -1)
    expected = sum(padded[:, 2 * tap : 2 * tap + 5] * weight[:, 0, tap] for tap in range(3)) + bias
    np.testing.assert_allclose(session.run(layer(x)), expected, atol=1e-5)


@pytest.mark.parametrize(("initializer", "variance"), [("glorot_uniform", 2 / 432), ("he_normal", 2 / 144)])
def test_a_filters_first_values_count_its_window(session, initializer, variance):
    layer = nn.Conv2D(16, 32, 3, initializer=getattr(nn.initializers, initializer))
    assert session.variables[layer.weight].var() == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize("batch", [2, 0])
def test_batch_norm_of_images_is_that_of_their_pixels_to_the_second_derivative(session, rng, batch):
    x, results = graphops.placeholder("float32", [None, 2, 2, 3]), []
    feeds = {x: rng.normal(2, 3, (batch, 2, 2, 3))}
    for shape in ([-1, 2, 2, 3], [-1, 3]):
        layer = nn.BatchNorm(3)
        y = layer(x.reshape(shape), training=True).reshape([-1, 3])
        first = graphops.gradients(graphops.functional.sin(y), [x, layer.scale])
        second = graphops.gradients([grad * grad for grad in first], [x, layer.scale])
        results.append([*session.run([y, *first, *second], feeds), *session.run([layer.mean, layer.variance])])
    for of_images, of_pixels in zip(*results, strict=True):
        np.testing.assert_allclose(of_images, of_pixels, rtol=1e-4, atol=1e-4, equal_nan=False)


def test_batch_norm_leaves_padding_out_and_follows_each_call(session, rng):
    layer, x = nn.BatchNorm(3, momentum=0.25), graphops.placeholder("float32", [None, None, 3])
    given, is_real = rng.normal(2, 3, (2, 4, 3)), np.arange(4) < [[4], [2]]
    rows, given[~is_real] = given[is_real], np.nan
    first, _ = session.run([layer(x + shift, lengths=[4, 2], training=True) for shift in (0, 1)], {x: given})
    np.testing.assert_allclose(first[is_real], (rows - rows.mean(0)) / rows.std(0), atol=1e-4)
    assert not first[~is_real].any()

    mean, variance = 0.1875 * rows.mean(0) + 0.25 * (rows.mean(0) + 1), 0.5625 + 0.4375 * rows.var(0, ddof=1)
    session.run(layer(x, lengths=[0, 0], training=True), {x: given})
    np.testing.assert_allclose(session.run(layer(rows)), (rows - mean) / np.sqrt(variance), atol=1e-4)


def test_a_training_step_moves_batch_norms_statistics_once(session):
    layer = nn.BatchNorm(1)
    session.run(nn.SGD(0.1).minimize(F.sum(layer([[1.0], [3.0]], training=True))))
    np.testing.assert_allclose(session.run([layer.mean, layer.variance, layer.offset]), [[0.2], [1.1], [-0.2]], 1e-6)


def test_decoding_in_a_loop_with_a_cache_equals_causal_attention(session, rng):
    layer, x = nn.MultiHeadAttention(4, 2), graphops.placeholder("float32", [None, None, 4])
    is_real = graphops.constant(np.arange(5) >= [[0], [1]])

    def step(k, y, cache):
        following, cache = layer.decode(x[:, k : k + 1], cache, is_real=is_real[:, : k + 1])
        return k + 1, F.concat([y, following], 1), cache

    prompt = layer.decode(x[:, :2], is_real=is_real[:, :2])
    _, y, cache = graphops.while_loop(lambda k, *_: k < F.shape(x)[1], step, (2, *prompt))
    whole = layer(x, is_real=is_real, causal=True)
    y, whole, cache = session.run([y, whole, cache], {x: rng.normal(size=(2, 5, 4))})
    np.testing.assert_allclose(y, whole, atol=1e-5)
    np.testing.assert_array_equal(cache[[1, 1, 0]].values, cache.values[[1, 1, 0]])


def test_a_cache_is_fed_and_fetched_whole(session, rng):
    layer, x, given = nn.MultiHeadAttention(4, 2), graphops.placeholder("float32"), rng.normal(size=(2, 3, 4))
    before, cache = nn.AttentionCache.placeholders(), layer.initial_cache(2)
    advance = session.make_callable(layer.decode(x, before), [x, before])
    for time in range(3):
        y, cache = advance(given[:, time, None], cache)
    np.testing.assert_allclose(y, session.run(layer(given, causal=True))[:, 2:], atol=1e-5)


class Block(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gain = graphops.variable(np.float32([1, 1]))
        self.stack = [nn.Linear(2, 2, bias=False), nn.Dropout(0.1), {"norm": nn.BatchNorm(2)}]
        self.stack[0].owner = self


def test_a_layers_variables_include_its_sublayers(graph):
    block = Block()
    block.tied = block.stack[0]
    norm = block.stack[2]["norm"]
    assert block.variables == [block.gain, block.tied.weight, norm.scale, norm.offset]


def test_a_model_loads_its_members_weights(session, rng):
    block = Block()
    del block.stack[0].owner
    names = [
        "gain",
        "stack.0.weight",
        *(f"stack.2.norm.{n}" for n in ("weight", "bias", "running_mean", "running_var")),
    ]
    arrays = [rng.normal(size=(2, 2) if name == "stack.0.weight" else 2).astype("f") for name in names]
    loaded = [block.gain, block.stack[0].weight, block.stack[2]["norm"].variance]
    block.load_pytorch(session, dict(zip(names, arrays, strict=True)) | {"stack.2.norm.num_batches_tracked": 7})
    np.testing.assert_equal(session.run(loaded), [arrays[0], arrays[1].T, arrays[-1]])
    block.load_keras(session, [-array for array in arrays])
    np.testing.assert_equal(session.run(loaded), [-arrays[0], -arrays[1], -arrays[-1]])
    with pytest.raises(InvalidArgumentError, match=r"stack\.0\.weight is missing"):
        block.load_pytorch(session, {"gain": arrays[0]})


def test_a_gradient_sees_the_masks_of_dropout_in_nested_loops_and_branches(session):
    layer, x = nn.Dropout(0.5), graphops.constant(np.ones(64, np.float32))

    def twice(body, rows):
        return graphops.while_loop(lambda k, _: k < 2, lambda k, rows: (k + 1, body(rows)), (0, rows))[1]

    def append(rows):
        dropped = graphops.cond(F.size(rows, 0) < 9, lambda: layer(x, training=True), lambda: x)
        return F.concat([rows, dropped[None]])

    rows = twice(lambda rows: twice(append, rows), F.zeros([0, 64]))
    [grad] = graphops.gradients(rows, x, 10.0 ** np.arange(4)[:, None])
    (first, first_grad), (second, second_grad) = (session.run([rows, grad]) for _ in range(2))
    np.testing.assert_array_equal([first_grad, second_grad], 10 ** np.arange(4) @ [first, second])
    assert len(np.unique(np.concatenate([first, second]), axis=0)) == 8


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.Conv2D(3, 4, 3, groups=2), "2 groups cannot share"),
        (lambda: nn.Conv1D(3, 4, (3, 3)), "window must be"),
        (lambda: nn.Conv2D(3, 4, 1)(np.ones((1, 3, 5, 5))), r"needs x to be float32\[\?, \?, \?, 3\]"),
        (lambda: nn.BatchNorm(3, momentum=2), "momentum must be"),
        (lambda: nn.BatchNorm(3)(np.ones(3)), "a batch axis"),
        (lambda: nn.MultiHeadAttention(4, 2).decode(np.ones((1, 1, 4)), (0, 0)), "must be an AttentionCache"),
    ],
)
def test_bad_arguments_are_refused(graph, build, message):
    with pytest.raises(InvalidArgumentError, match=message):
        build()


@pytest.mark.parametrize("shape", [(2, 3, 2, 4), (2, 1, 3, 2, 4), (1, 1, 1, 4), (0, 2, 2, 4)])
def test_batch_norm_trains_on_images_as_on_their_pixels(session, rng, shape):
    x, grad, found = graphops.constant(rng.normal(1, 2, shape), "float32"), rng.standard_normal(shape, "f4"), []
    for layout in (shape, (x.spec.size // 4, 4)):
        layer = nn.BatchNorm(4)
        y = F.reshape(layer(F.reshape(x, layout), training=True), shape)
        results = session.run([y, *graphops.gradients(y, [x, layer.scale, layer.offset], grad)])
        found.append([*results, *session.run([layer.mean, layer.variance])])
    for on_images, on_pixels in zip(*found, strict=True):
        np.testing.assert_allclose(on_images, on_pixels, atol=1e-5)
