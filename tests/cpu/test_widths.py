"""The tuned kernels at each vector width, on sizes that reach every tail and every split."""

import itertools

import numpy as np
import pytest

import graphops
from graphops import Session, ops, placeholder
from ops_registry.core import dtypes
from ops_registry.core.inference import evaluate

pytestmark = pytest.mark.usefixtures("vector_bits")
TOLERANCES = {"float32": 1e-5, "float64": 1e-13}


def runner(op_class, dtypes_of_inputs, **attrs):
    """Return an op on placeholders, and a function that runs it."""
    with graphops.Graph() as graph:
        op = op_class(*map(placeholder, dtypes_of_inputs), **attrs)
    return op, Session(graph).make_callable(op.output_tensors, op.input_tensors)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_matmul_of_every_tail(rng, dtype):
    _, run = runner(ops.MatMul, [dtype] * 2)
    sizes = [*itertools.product(range(15), [0, 1, 7], [0, 1, 15, 64, 67]), (97, 1300, 130), (400, 600, 700)]
    for rows, depth, columns in sizes:
        a, b = rng.integers(-4, 5, (rows, depth)).astype(dtype), rng.integers(-4, 5, (depth, columns)).astype(dtype)
        np.testing.assert_array_equal(run(a, b)[0], a @ b)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("op_class", "attrs"), [(ops.BlockLSTMV2, {}), (ops.BlockLSTM, {"use_peephole": True, "cell_clip": 0.7})]
)
def test_lstm_of_every_tail(rng, dtype, op_class, attrs):
    op, run = runner(op_class, ["int64"] + [dtype] * 8, **attrs)
    sizes = [(steps, batch, 3, cells) for steps in (1, 2, 7) for batch in (1, 5, 17) for cells in (1, 16, 19, 50)]
    sizes += [(0, 2, 3, 4), (3, 0, 3, 4), (3, 2, 0, 4), (3, 2, 3, 0), (200, 1, 5, 33), (41, 7, 5, 40), (3, 200, 5, 20)]
    for steps, batch, inputs, cells in [*sizes, (30, 16, 800, 900)]:
        shapes = [(steps, batch, inputs), (batch, cells), (batch, cells), (inputs + cells, 4 * cells)]
        arrays = [rng.standard_normal(shape).astype(dtype) for shape in [*shapes, cells, cells, cells, 4 * cells]]
        arrays[3] /= np.sqrt(inputs + cells + 1)
        for length in map(np.array, {steps, steps * 2 // 3}):
            for actual, expected in zip(run(length, *arrays), evaluate(op, [length, *arrays]), strict=True):
                np.testing.assert_allclose(actual, expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])
                assert not actual[length:].any()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("op_class", "exact"), [(ops.Tanh, np.tanh), (ops.Sigmoid, lambda x: 1 / (1 + np.exp(-x)))])
def test_approximations_are_within_four_units_in_the_last_place(rng, dtype, op_class, exact):
    small = np.geomspace(1e-30, 1, 1000)
    x = np.concatenate([rng.uniform(-80, 80, 100_000), rng.uniform(-2, 2, 100_000), small, -small]).astype(dtype)
    _, run = runner(op_class, [dtype])
    expected = exact(x.astype(np.longdouble))
    assert (abs(run(x)[0] - expected) <= 4 * np.spacing(abs(expected).astype(dtype))).all()
    low = -1 if op_class is ops.Tanh else 0
    np.testing.assert_array_equal(run([-np.inf, -1e30, 1e30, np.inf, np.nan])[0], [low, low, 1, 1, np.nan])


@pytest.mark.parametrize("name", sorted(dtypes.HALVES))
def test_every_half_converts_exactly(name):
    half = dtypes.as_dtype(name)
    every = np.arange(2**16, dtype=np.uint16).view(half)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        np.testing.assert_array_equal(runner(ops.Cast, [half], DstT="float32")[1](every)[0], wide)
        ties = wide[:-1] / 2 + wide[1:] / 2
        probes = np.concatenate(
            [wide, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), [65520, 1e30]], dtype="f4"
        )
        narrowed = runner(ops.Cast, ["float32"], DstT=half)[1](probes)[0]
        np.testing.assert_array_equal(narrowed.astype(np.float32), probes.astype(half).astype(np.float32))


def test_work_that_is_split_between_pauses_is_all_done(rng):
    x, y = rng.integers(0, 9, (3001, 1, 1001), np.int32), rng.integers(0, 9, (3, 1), np.int32)
    np.testing.assert_array_equal(runner(ops.AddV2, ["int32"] * 2)[1](x, y)[0], x + y)
    np.testing.assert_array_equal(
        runner(ops.Transpose, ["int32"] * 2)[1](x + y, [2, 0, 1])[0], (x + y).transpose(2, 0, 1)
    )
    np.testing.assert_array_equal(runner(ops.Sum, ["int32"] * 2)[1](x + y, 1)[0], (x + y).sum(1))
