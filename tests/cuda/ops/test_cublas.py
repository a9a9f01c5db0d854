"""Products through cuBLAS, and TF32: the real library beside a real GPU, or else `stand_in/libcublas.c`."""

import ctypes
import pickle

import numpy as np
import pytest

import graphops
from graphops import debugging, ops, placeholder
from graphops.cuda.driver import blas, libraries
from graphops.cuda.ops.linalg import library
from graphops.testing import check_op, samples_of
from tests.cuda.ops.test_ops import MOST_ELEMENTS, size_of


@pytest.fixture(scope="session")
def libcublas(libcuda, tmp_path_factory):
    if not libcuda:
        return None
    from tests.cuda.emulation import compiled

    return compiled(tmp_path_factory.mktemp("cublas") / "libcublas_stand_in.so", "libcublas.c")


@pytest.fixture
def calls(libcublas, driver, monkeypatch):
    """The arguments of each product that cuBLAS is asked for. It gets even the small ones."""
    if libcublas:
        monkeypatch.setattr(libraries, "find_library", {"cublas": libcublas}.get)
        vars(driver).pop("blas", None)
    if not driver.blas:
        pytest.skip("there is no cuBLAS")
    calls, call = [], blas.Blas._call

    def noted(self, name, *arguments):
        calls.extend([arguments] * name.startswith("Gemm"))
        call(self, name, *arguments)

    monkeypatch.setattr(blas.Blas, "_call", noted)
    monkeypatch.setattr(library, "_WORTH_BLAS", 1)
    yield calls
    if libcublas:
        del driver.blas


def relative_error(actual, expected):
    return np.linalg.norm(actual.astype(float) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("op", ["MatMul", "BatchMatMulV2", "Einsum"])
def test_it_passes_check_op(op, calls, graphops_seed):
    samples = [each for each in samples_of(op, graphops_seed) if size_of([*each.arguments.values()]) <= MOST_ELEMENTS]
    assert check_op(op, samples, device="cuda", seed=graphops_seed).samples == len(samples)
    assert calls


@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize("stack", [(), (2,)])
def test_it_is_told_the_layouts_by_columns_and_replays_in_a_graph(calls, session, rng, adj_x, adj_y, stack):
    shapes = (2, 5, 3) if adj_x else (2, 3, 5), (*stack, 4, 5) if adj_y else (*stack, 5, 4)
    fed = [placeholder("float32", shape) for shape in shapes]
    multiply = session.make_callable(-ops.BatchMatMulV2(*fed, adj_x=adj_x, adj_y=adj_y), fed)
    for _ in range(4):
        x, y = (rng.normal(size=shape).astype("f4") for shape in shapes)
        np.testing.assert_allclose(-multiply(x, y), (x.mT if adj_x else x) @ (y.mT if adj_y else y), atol=1e-5)
    assert 1 <= len(calls) <= 2 or (adj_x and not stack)  # Transposed matrices do not make one tall matrix.


@pytest.mark.parametrize(("dtype", "error"), [("float16", 2**-11), ("bfloat16", 2**-8), ("float64", 2**-50)])
def test_it_reads_each_dtype_as_it_is(calls, session, rng, dtype, error):
    a, b = placeholder(dtype, [32, 512]), placeholder(dtype, [512, 24])
    feeds = {each: rng.normal(size=each.shape).astype(each.dtype) for each in (a, b)}
    assert relative_error(session.run(a @ b, feeds), feeds[a].astype(float) @ feeds[b].astype(float)) < error
    assert len(calls) == 1
    assert [node.runs_as for node in session.explain(a @ b, feeds).nodes] == ["MatMul"]


def test_a_library_that_does_not_start_leaves_the_products_to_our_kernels(libcublas, calls, driver, session):
    if not libcublas:
        pytest.skip("it needs the stand-in for cuBLAS")
    has_memory, x = ctypes.c_long.in_dll(libcublas, "has_memory"), placeholder("float32", [4, 4])
    del driver.blas
    has_memory.value = False
    try:
        with pytest.warns(UserWarning, match="cublas is installed, but does not start.*ALLOC_FAILED"):
            assert (session.run(x @ x, {x: np.ones((4, 4))}) == 4).all()
    finally:
        has_memory.value = True
    assert not calls


@pytest.fixture
def two_products(calls, graph, driver, rng):
    if driver.capability < (8, 0):
        pytest.skip("this GPU has no TF32")
    x, w = placeholder("float32", [128, 128]), rng.normal(size=(128, 128)).astype("f4")
    feeds = {x: rng.normal(size=(128, 128)).astype("f4")}
    first, second = ops.MatMul(x, w, name="first").product, ops.Relu(ops.MatMul(x * 2, w, name="second")).activations
    exact = feeds[x].astype(float) @ w
    return [first, second], feeds, [exact, np.maximum(2 * exact, 0)]


@pytest.mark.parametrize(
    ("options", "rounded"),
    [
        ({}, []),
        ({"precision": "tf32"}, ["first", "second"]),
        ({"precision": "tf32", "keep_float32": ["second"]}, ["first"]),
    ],
)
def test_tf32_rounds_only_what_it_is_asked_to(calls, graph, two_products, options, rounded):
    fetches, feeds, expected = two_products
    session = graphops.Session(graph, "cuda", **options)
    errors = dict(zip(["first", "second"], map(relative_error, session.run(fetches, feeds), expected), strict=True))
    assert [name for name, error in errors.items() if error > 1e-5] == rounded
    assert max(errors.values()) < 1e-3
    assert sorted(node.name for node in session.explain(fetches, feeds).nodes if node.precision == "tf32") == rounded
    assert (
        pickle.loads(pickle.dumps(session)).precision
        == session.clone().precision
        == options.get("precision", "float32")
    )


def test_the_loss_of_tf32_can_be_measured(calls, graph, two_products):
    fetches, feeds, _ = two_products
    loss = debugging.precision_loss(graphops.Session(graph, "cuda", precision="tf32"), fetches, feeds)
    assert all(1e-5 < error < 1e-3 for error in loss.errors.values())
    assert {node.name for node in loss.nodes} == {"first", "second"}


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "adj_x", "copies"),
    [
        ((2, 3, 40), (3, 36), True, 0),  # The stack of transposed matrices shares one right factor.
        ((2, 1, 32, 3), (2, 3, 3, 256), False, 1),  # The left one is repeated along a part of the stack.
        ((2, 3, 256, 3), (1, 3, 3, 32), False, 1),
    ],
)
def test_it_takes_axes_that_do_not_merge_as_they_are(calls, session, rng, x_shape, y_shape, adj_x, copies):
    x, y = placeholder("float16", x_shape), placeholder("float16", y_shape)
    feeds = {each: rng.integers(-3, 4, each.shape).astype("f2") for each in (x, y)}
    product = ops.BatchMatMulV2(x, y, adj_x=adj_x).output
    np.testing.assert_array_equal(session.run(product, feeds), (feeds[x].mT if adj_x else feeds[x]) @ feeds[y])
    assert len(calls) == 1
    assert session.explain(product, feeds).steps.count("array.moving.copy") == copies


@pytest.mark.parametrize(("outputs", "count"), [(256, 1), (8, 0)])
def test_it_takes_a_copy_of_patches_that_are_used_often(calls, monkeypatch, graph, session, rng, outputs, count):
    monkeypatch.setattr("graphops.cuda.ops.nn.convolution.find_dnn", lambda driver: None)
    x, filter = placeholder("float16", [2, 4, 4, 3]), rng.integers(-3, 4, (2, 2, 3, outputs)).astype("f2")
    y = ops.Relu(ops.Conv2D(x, filter, strides=[1] * 4, padding="VALID").output + filter[0, 0, 0]).activations
    feeds = {x: rng.integers(-3, 4, x.shape).astype("f2")}
    np.testing.assert_array_equal(session.run(y, feeds), graphops.Session(graph).run(y, feeds))
    assert len(calls) == count
