"""Convolutions through cuDNN: the real one beside a real GPU, or else `stand_in/libcudnn.c`."""

import ctypes
import gc
import re
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import ops, placeholder
from graphops.cuda.driver import dnn, dnn_backend, libraries
from graphops.testing import check_op, samples_of
from tests.cuda.ops.test_ops import MOST_ELEMENTS, size_of
from tests.cuda.ops.test_windows import assert_as_on_cpu, convolved, launches_of

FAMILIES = [op for forward in (ops.Conv2D, ops.Conv3D, ops.DepthwiseConv2dNative) for op in forward.family()]
ALL_ENGINES, STEADY_ENGINES = -1, 0b111 << 10  # in the stand-in's list


class StandIn:
    """Reads and writes the library's variables."""

    def __init__(self, library):
        vars(self)["library"] = library

    def __getattr__(self, name):
        return ctypes.c_long.in_dll(self.library, name).value

    def __setattr__(self, name, value):
        ctypes.c_long.in_dll(self.library, name).value = value


@pytest.fixture(scope="session")
def libcudnn(libcuda, tmp_path_factory):
    if not libcuda:
        return None
    from tests.cuda.emulation import compiled

    return StandIn(compiled(tmp_path_factory.mktemp("cudnn") / "libcudnn_stand_in.so", "libcudnn.c"))


@pytest.fixture
def stand_in(libcudnn, monkeypatch):
    if not libcudnn:
        pytest.skip("it needs the stand-in for cuDNN")
    monkeypatch.setattr(libraries, "find_library", {"cudnn": libcudnn.library}.get)
    dnn.find_dnn.cache_clear()
    yield libcudnn
    libcudnn.absent_engines = 0
    dnn.find_dnn.cache_clear()


@pytest.fixture
def launched(request, libcudnn, driver, monkeypatch):
    """The problems that cuDNN is given to launch."""
    if libcudnn:
        request.getfixturevalue("stand_in")
    elif not dnn.find_dnn(driver):
        pytest.skip("there is no cuDNN")
    problems, convolve = [], dnn.Dnn.convolve
    monkeypatch.setattr(dnn.Dnn, "convolve", lambda self, *given: problems.append(given[0]) or convolve(self, *given))
    return problems


@pytest.mark.parametrize("op", FAMILIES, ids=lambda op: op.type)
def test_it_passes_check_op(op, launched, graphops_seed):
    samples = [each for each in samples_of(op, graphops_seed) if size_of([*each.arguments.values()]) <= MOST_ELEMENTS]
    samples = [sample.without_gradient("the rest of its family is checked too") for sample in samples]
    assert check_op(op, samples, device="cuda", seed=graphops_seed).samples == len(samples)
    assert len({problem.dtype for problem in launched}) == 3  # Halves stay halves.


def test_new_sizes_need_no_new_trace_and_a_graph_no_new_plan(stand_in, session, libcuda, rng, monkeypatch):
    x = placeholder("float32", [None, None, None, 3])
    y, asked = convolved(x, rng.normal(size=(3, 3, 3, 4)).astype("f4"), stride=2), []
    supports = dnn.Dnn.supports
    monkeypatch.setattr(dnn.Dnn, "supports", lambda *given: asked.append(given) or supports(*given))
    for shape in [(2, 7, 7, 3), (3, 9, 11, 3), (4, 5, 5, 3)]:
        assert_as_on_cpu(session, [y], {x: rng.normal(size=shape)})
        heuristics, replays = stand_in.heuristics_asked, StandIn(libcuda).graph_launches
        for _ in range(3):
            assert_as_on_cpu(session, [y], {x: rng.normal(size=shape)})
        assert stand_in.heuristics_asked == heuristics
        assert StandIn(libcuda).graph_launches >= replays + 2
    assert len(asked) == 1


def test_it_is_asked_again_when_new_sizes_make_the_padding_uneven(stand_in, session, rng):
    x = placeholder("float32", [2, None, None, 3])
    y = convolved(x, rng.normal(size=(3, 3, 3, 4)).astype("f4"), stride=2)
    for size, stand_in.absent_engines in [(5, 0), (6, ALL_ENGINES)]:
        assert_as_on_cpu(session, [y], feeds := {x: rng.normal(size=(2, size, size, 3))})
        assert ("cudnn" in launches_of(session, y, feeds)) == (size == 5)


def test_few_plans_are_kept_but_a_graph_keeps_its_own(stand_in, graph, rng, monkeypatch):
    monkeypatch.setattr(dnn, "_MOST_PLANS", 2)
    x = placeholder("float32", [None, 4, 4, 2])
    y, session = convolved(x, rng.normal(size=(3, 3, 2, 2)).astype("f4")), graphops.Session(graph, "cuda")
    gc.collect()
    before = stand_in.living_plans
    for batch in [12, 12, 12, *range(2, 12), 12]:  # The stand-in aborts if a graph runs a plan that is gone.
        assert_as_on_cpu(session, [y], {x: rng.normal(size=(batch, 4, 4, 2))})
    assert stand_in.living_plans <= before + 3


def test_a_filter_is_transposed_only_when_it_changes(launched, session, rng):
    x, weights = placeholder("float32", [2, 5, 5, 3]), graphops.variable(np.zeros((3, 3, 3, 3), "f4"))
    normalized = ops.FusedBatchNormV3(convolved(x, weights), *rng.uniform(1, 2, (4, 3)).astype("f4"), is_training=False)
    y, feeds = ops.Relu(normalized.y + x), {x: rng.normal(size=x.shape)}
    for filter in rng.normal(size=(2, *weights.shape)).astype("f4"):
        session.run(weights.assign(filter))
        wanted = graphops.Session(x.graph).run(y, feeds | {weights: filter})
        np.testing.assert_allclose(session.run(y, feeds), wanted, atol=1e-5)
    assert launches_of(session, y, feeds) == ["cudnn", "math.elementwise.fused_kernel"]


@pytest.mark.parametrize(
    ("dtype", "precision", "is_allowed"),
    [("float32", "float32", False), ("float32", "tf32", True), ("float16", "float32", True)],
)
def test_tensor_cores_serve_float32_only_if_asked(stand_in, graph, dtype, precision, is_allowed):
    x = placeholder(dtype, [1, 4, 4, 8])
    y = convolved(x, np.ones((3, 3, 8, 8), dtype))
    session, feeds = graphops.Session(graph, "cuda", precision=precision), {x: np.ones(x.shape)}
    assert session.run(y, feeds)[0, 1, 1, 0] == 72
    assert stand_in.last_notes == is_allowed << dnn.NumericalNote.TENSOR_CORE
    rounded = [node.precision for node in session.explain(y, feeds).nodes if node.precision]
    assert rounded == ["tf32"] * (precision == "tf32")


def test_float32_keeps_all_its_bits(launched, session):
    x = placeholder("float32", [2, 12, 12, 32])
    filter = np.zeros((3, 3, x.shape[-1], 8), "f4")
    filter[1, 1, 0] = 1
    assert (session.run(convolved(x, filter), {x: np.full(x.shape, 1 + 2**-20)}) == 1 + 2**-20).all()
    assert launched


def test_an_engine_that_is_not_deterministic_is_the_last_resort(stand_in, session, rng):
    stand_in.absent_engines, x = STEADY_ENGINES, placeholder("float32", [1, 4, 4, 2])
    assert_as_on_cpu(session, [convolved(x, np.ones((2, 2, 2, 2), "f4"))], {x: rng.normal(size=x.shape)})
    assert stand_in.last_notes == 1 << dnn.NumericalNote.NONDETERMINISTIC


def test_a_part_of_a_tensor_need_not_be_aligned(launched, session, rng):
    x = placeholder("float32", [3, 3, 3, 3])
    y = convolved(x[1:], rng.normal(size=(2, 2, 3, 3)).astype("f4"))
    assert_as_on_cpu(session, [ops.ConcatV2([-x[:1], y], 0)], {x: rng.normal(size=x.shape)})
    assert launched


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 1e-2)])
def test_what_cudnn_refuses_is_our_own_product(stand_in, session, rng, dtype, tolerance):
    stand_in.absent_engines, executions = ALL_ENGINES, stand_in.executions
    x, filter = placeholder(dtype, [2, 5, 4, 3]), placeholder(dtype, [3, 2, 3, 4])
    y = convolved(x, filter, stride=2)
    feeds = {each: rng.normal(size=each.shape) / 2 for each in (x, filter)}
    assert_as_on_cpu(session, [y, *graphops.gradients(y * y, [x, filter])], feeds, tolerance)
    assert stand_in.executions == executions


def test_a_cudnn_that_does_not_start_is_passed_over(stand_in, session, rng, monkeypatch):
    monkeypatch.setenv("BROKEN_CUDNN", "1")
    x = placeholder("float32", [1, 4, 4, 2])
    with pytest.warns(UserWarning, match="cudnnCreate reports status 1001"):
        assert_as_on_cpu(session, [convolved(x, np.ones((2, 2, 2, 2), "f4"))], {x: rng.normal(size=x.shape)})


def test_only_a_convolution_loads_it(stand_in, session):
    x = placeholder("float32", [2])
    session.run(-x, {x: [1, 2]})
    assert dnn.find_dnn.cache_info().currsize == 0


def test_the_numbers_are_those_of_its_header():
    from cuda.pathfinder import find_nvidia_header_directory

    if not (folder := find_nvidia_header_directory("cudnn")):
        pytest.skip("there is no cuDNN")
    header = Path(folder, "cudnn_graph.h").read_text()
    found = re.findall(r"CUDNN_(\w+)(?: +CUDNN_DEPRECATED_ENUM)? += (\d+)", header)
    ours = {
        **{f"BACKEND_{name}_DESCRIPTOR": number for name, number in dnn_backend.KINDS.items()},
        **{f"TYPE_{name}": number for name, (number, _) in dnn_backend.TYPES.items()},
        **{f"ATTR_{name}": number for name, (number, _) in dnn_backend.ATTRIBUTES.items()},
        **{f"NUMERICAL_NOTE_{note.name}": note for note in dnn.NumericalNote},
        **dict(zip(("DATA_FLOAT", "DATA_DOUBLE", "DATA_HALF", "DATA_BFLOAT16"), dnn.DATA_TYPES.values(), strict=True)),
    }
    assert ours.items() <= {name: int(number) for name, number in found}.items()
