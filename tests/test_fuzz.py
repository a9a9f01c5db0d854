"""A seeded share of the fuzzer's cases, the fuzzer's own eyes, and inputs of the kinds that it has found."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, ops, placeholder
from ops_registry.random import philox

ROOT = Path(__file__).parents[1]
CASES, PARTS = 6_000, 2


def fuzz(*options, planted=""):
    """Return the exit status, the output, and each row of counts."""
    program = f"import sys, fuzz.__main__ as main\n{planted}\nsys.exit(main.main())"
    result = subprocess.run(
        [sys.executable, "-c", program, *map(str, options)], cwd=ROOT, capture_output=True, text=True
    )
    rows = re.findall(r"^(\w+) +(\d+) +(\d+) +(\d+)$", result.stdout, re.MULTILINE)
    return result.returncode, result.stdout + result.stderr, {name: list(map(int, counts)) for name, *counts in rows}


@pytest.mark.parametrize("first", range(0, CASES, CASES // PARTS))
def test_mutated_inputs_give_results_or_our_errors(first):
    status, output, counts = fuzz("--first", first, "--cases", CASES // PARTS)
    assert status == 0, output
    assert sum(counts["all"]) == CASES // PARTS
    assert all(ran and refused for ran, refused, _ in counts.values())


PLANTED = """
import ctypes, os
import numpy as np
import graphops
from random import Random
from fuzz import mutations, seeds, targets
from graphops.cpu.tape.writer import TapeWriter
from graphops.formats.encoding import encode_graph
from ops_registry.core.sizes import hint_of

copy = TapeWriter._copy

def misplace_reversed_copies(start):
    def misplaced(tape, source, target):
        copy(tape, source._replace(start=start(source.start)) if source.strides == (-1,) else source, target)
    TapeWriter._copy = misplaced

def unchecked(random, folder):
    try:
        np.empty(2**32)
    except MemoryError:
        raise graphops.ResourceExhaustedError from None

def stray_read(random, folder):
    misplace_reversed_copies(lambda start: start + 1)
    with graphops.Graph() as graph:
        graphops.ops.ReverseV2(graphops.placeholder("int32", name="x"), [0], name="y")
    seed = seeds.Seed("", None, ["y"], {"x": np.int32([1, 2])})
    targets._run_guarded(targets._sessions(graph, seed), seed.fetches, seed.feeds)

def stale_size(random, folder):
    misplace_reversed_copies(hint_of)
    with graphops.Graph() as graph:
        graphops.ops.ReverseV2(graphops.placeholder("int32", [None], name="x"), [0], name="y")
    seed = seeds.Seed("", encode_graph(graph), ["y"], {"x": np.int32([1, 2, 3])})
    seeds.op_seed = seeds.network_seed = lambda *_: seed
    mutations.resized_feeds = mutations.mutated_feeds = lambda *_: {"x": np.int32([1, 2])}
    targets.changing_shapes(Random(0), folder)

def hang(random, folder):
    main.signal.setitimer(main.signal.ITIMER_PROF, 0.01)
    while True:
        pass

faults = [lambda *_: {}[1], lambda *_: os.abort(), hang, unchecked, stray_read, stale_size]
main.resource.setrlimit(main.resource.RLIMIT_CORE, (0, 0))
main.draw = lambda seed, number: (faults[number], None)
"""


def test_it_reports_each_kind_of_fault_and_goes_on():
    status, output, counts = fuzz("--cases", 6, planted=PLANTED)
    assert (status, counts["all"]) == (1, [0, 0, 6]), output
    for report in ("KeyError", "case 1 crashed", "case 2 hung", "case 3 (unchecked)", "memory outside the inputs"):
        assert report in output
    assert "but the other order of requests gives" in output


def test_an_empty_input_binds_at_once_however_long_its_other_axes(session):
    a, b = placeholder("float32", [None, None]), placeholder("float32", [None, None, None])
    spectrogram = ops.AudioSpectrogram(a, window_size=32, stride=1)
    assert session.run(spectrogram, {a: np.empty((0, 2**36), "f4")}).shape == (2**36, 0, 17)
    left = placeholder("float32", [None, None, None])
    feeds = {left: np.empty((0, 7, 2**36), "f4"), b: np.empty((0, 2**36, 3), "f4")}
    assert session.run(left @ b, feeds).shape == (0, 7, 3)


def test_numpy_is_not_asked_to_walk_an_empty_stack(session):
    stack = placeholder("float32")
    assert session.run(ops.MatrixInverse(stack), {stack: np.empty((2**40, 0, 0), "f4")}).shape == (2**40, 0, 0)


def test_no_boxes_of_countless_classes(session):
    boxes, scores = np.empty((1, 0, 1, 4), "f4"), placeholder("float32")
    best = ops.CombinedNonMaxSuppression(boxes, scores, 2, 2, 0.5, 0.0)
    assert session.run(best.valid_detections, {scores: np.empty((1, 0, 2**40), "f4")}) == [0]


def test_a_message_does_not_list_an_empty_arrays_rows(session):
    k = placeholder("int32")
    with pytest.raises(InvalidArgumentError, match=r"has shape \[1099511627776, 0\]"):
        session.run(ops.MatrixDiagPartV2(np.eye(2), k, 0.0), {k: np.empty((2**40, 0), "i4")})


def test_one_function_as_a_loops_condition_and_body(tmp_path):
    (tmp_path / "graph.pbtxt").write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
        node { name: "y" op: "While" input: ["x", "x"] attr { key: "T" value { list { type: [DT_INT32, DT_INT32] } } }
               attr { key: "cond" value { func { name: "f" } } } attr { key: "body" value { func { name: "f" } } } }
        library { function {
            signature { name: "f" input_arg [{ name: "a" type: DT_INT32 }, { name: "b" type: DT_INT32 }]
                        output_arg { name: "c" type: DT_INT32 } }
            node_def { name: "n" op: "Neg" input: "a" } ret { key: "c" value: "n:y:0" }
        } }
    """)
    with pytest.raises(InvalidArgumentError, match="its outputs do not fit <Function 'f'>"):
        graphops.load(tmp_path / "graph.pbtxt").session.run("y", {"x": 2})


def test_a_size_that_no_integer_holds(graph):
    with pytest.raises(InvalidArgumentError, match="does not fit in int64"):
        ops.Size(placeholder("float32", [2**62, 4]), out_type="int64")


def test_a_loop_fills_a_list_whose_length_has_no_known_rank(session):
    length = placeholder("int32")
    empty = ops.TensorListReserve(np.int32([]), length, element_dtype="int32").handle
    _, full = graphops.while_loop(
        lambda i, _: i < 3, lambda i, items: (i + 1, ops.TensorListSetItem(items, i, i * i).output_handle), (0, empty)
    )
    assert session.run(ops.TensorListStack(full, -1, element_dtype="int32"), {length: 3}).tolist() == [0, 1, 4]


def test_a_call_by_name_with_too_few_inputs(tmp_path):
    (tmp_path / "graph.pbtxt").write_text("""
        node { name: "y" op: "f" }
        library { function { signature { name: "f" input_arg { name: "a" type: DT_INT32 } } } }
    """)
    with pytest.raises(InvalidArgumentError, match="it has 0 inputs"):
        graphops.load(tmp_path / "graph.pbtxt").session.run("y")


def test_weights_that_no_array_could_hold(session):
    x = placeholder("float32", [None, None])
    with pytest.raises(graphops.ResourceExhaustedError, match="too large for any memory"):
        session.run(x @ ops.Fill([2**31 - 1, 2**31 - 1], x[0, 0]).output, {x: [[1]]})


def test_a_range_of_axes_is_held_to_the_memory_limit(session):
    x, count = placeholder("float32", [None]), placeholder("int64", [])
    with pytest.raises(graphops.ResourceExhaustedError, match=r"^Range node.* needs [\d,]+ bytes of memory"):
        session.run(ops.Sum(x, ops.Range(0, count, 1)), {x: [1], count: 2**42})


def test_a_list_whose_elements_have_countless_axes(graph):
    with pytest.raises(InvalidArgumentError, match="element_shape has 1000 axes"):
        ops.TensorListFromTensor([1.0], placeholder("int32", [1000]))


def test_a_draw_in_numpy_asks_for_its_working_memory():
    with pytest.raises(graphops.ResourceExhaustedError, match=f"random words needs {24 * 2**42:,} bytes"):
        philox.words(np.zeros(3, np.uint64), 2**42)
