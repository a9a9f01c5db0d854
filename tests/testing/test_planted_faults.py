"""`check_op` can fail: each kind of fault is planted, and must be caught and named."""

import textwrap
from collections import defaultdict

import numba
import numpy as np
import pytest
from numba.extending import register_jitable

import graphops
from graphops import ops
from graphops.cpu.tape.writer import TapeWriter
from graphops.extend import Input, Operation, TypeVariable, dtypes, kernel_for, output, port
from graphops.testing import CheckError, NothingCheckedError, Sample, check_gradients, check_op
from graphops.testing.containers import ListOf
from graphops.testing.sample_checks import SampleChecks
from ops_registry.core.sizes import hint_of

SAMPLES = [Sample(x=np.float32([1, 2, 3, 4, 5]))]


class Double(Operation, registered=False):
    x: Input = port(TypeVariable("T", dtypes.FLOATS), rank=1)
    y = output("T")

    def infer(self, x):
        return x.shape

    def reference(self, x):
        return 2 * x

    def gradient(self, grad):
        return {"x": 2 * grad}


def right(x, y):
    y[:] = 2 * x


def wrong_value(x, y):
    y[:] = 2 * x
    y[3] += 1e-3


def out_of_bounds(x, y):
    for i in range(len(x) + 1):
        y[i] = 2 * x[min(i, len(x) - 1)]


@numba.njit
def next_element(x, i):
    return x[i + 1]


def helper_out_of_bounds(x, y):
    for i in range(len(x)):
        y[i] = 2 * x[i] + 0 * next_element(x, i)


def unwritten(x, y):
    y[:-1] = 2 * x[:-1]


def overwrites_input(x, y):
    y[:] = 2 * x
    x[0] = 0


def overwrites_input_unseen_by_numba(x, y):
    y[:] = 2 * x
    x.flat[0] = 0


@register_jitable
def element_after(x, i):
    return x[i + 1]


def jitable_out_of_bounds(x, y):
    for i in range(len(x)):
        y[i] = 2 * x[i] + 0 * element_after(x, i)


def fails_when_empty(x, y):
    y[:] = 2 * x + 0 * x[0]


def test_a_right_kernel_passes():
    report = check_op(Double, SAMPLES, right)
    assert (report.samples, report.gradient_elements) == (1, 10)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (wrong_value, r"Double fails on sample 0 \(seed 0\): y\[3\] is 8.001, but the reference gives 8.0"),
        (out_of_bounds, "IndexError: index is out of bounds"),
        (helper_out_of_bounds, "IndexError: index is out of bounds"),
        (unwritten, r"y\[4\] was not written"),
        (overwrites_input, "inputs are read-only"),
        (overwrites_input_unseen_by_numba, "the input x, or the memory around it, was overwritten"),
        (jitable_out_of_bounds, "IndexError: index is out of bounds"),
        (lambda x, y: 2 * x, "must fill its outputs"),
        (fails_when_empty, r"inputs resized to \[\(0,\)\]"),
    ],
)
def test_a_faulty_kernel_is_caught(kernel, message):
    with pytest.raises(CheckError, match=message):
        check_op(Double, SAMPLES, kernel)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda arguments: {"count": 4}, r"y\[4\] was not written"),
        (lambda arguments: {"count": 6, "axes": [6, *arguments["axes"][1:]]}, "wrote out of bounds, past the buffer"),
        (lambda arguments: {"pointer1": arguments["pointer0"]}, "the input x, or the memory around it"),
    ],
)
def test_a_faulty_built_in_kernel_is_caught_by_the_guards(monkeypatch, damage, message):
    def damaged_call(self, *rest, **arguments):
        call(self, *rest, **arguments | (damage(arguments) if "pointer1" in arguments else {}))

    call = TapeWriter.call
    monkeypatch.setattr(TapeWriter, "call", damaged_call)
    with pytest.raises(CheckError, match=message):
        check_op("Neg", SAMPLES)


def test_a_count_that_holds_only_for_the_traced_sizes_is_caught(monkeypatch):
    def call_with_hint(self, *rest, **arguments):
        call(self, *rest, **arguments | ({"count": hint_of(arguments["count"])} if "pointer1" in arguments else {}))

    call = TapeWriter.call
    monkeypatch.setattr(TapeWriter, "call", call_with_hint)
    with pytest.raises(CheckError, match=r"wrote out of bounds(.|\n)*resized to"):
        check_op("Neg", SAMPLES)


def test_the_sample_itself_runs_on_a_tape_that_was_traced_on_other_sizes(monkeypatch):
    def noting_sizes(self, given, declared):
        traced[declared].append(given.shape)
        return declare(self, given, declared)

    traced, declare = defaultdict(list), TapeWriter.input
    monkeypatch.setattr(TapeWriter, "input", noting_sizes)
    SampleChecks(ops.Neg, SAMPLES[0], "cpu").check_values()
    assert traced[None,] == [(10,), (1,), (0,), (5,)]  # The last is for the strided inputs, in a session of its own.


def test_a_size_that_is_used_as_a_plain_int_is_reported(monkeypatch):
    assert not check_op("Neg", SAMPLES).pinned_inputs
    call = TapeWriter.call
    monkeypatch.setattr(
        TapeWriter, "call", lambda self, k, units, *rest, **more: call(self, k, int(units), *rest, **more)
    )
    assert check_op("Neg", SAMPLES).pinned_inputs == ["x"]


def in_place(self, x):
    x *= 2
    return x


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"infer": lambda self, x: (4,)}, r"the shape rule gives y the shape \[4\], but it is \[5\]"),
        ({"infer": lambda self, x: (x.dims[0] or 1,)}, "with unknown sizes"),
        ({"gradient": lambda self, grad: {"x": 2.01 * grad}}, r"the gradient of x\[\d\] is .* finite differences"),
        ({"gradient": lambda self, grad: {}}, "is None, but finite differences"),
        ({"reference": lambda self, x: np.sin(1e4 * np.float64(x))}, "no gradient of Faulty could be compared"),
        ({"reference": in_place}, "the input x was overwritten"),
    ],
)
def test_a_faulty_definition_is_caught(members, message):
    with pytest.raises(CheckError, match=message):
        check_op(type("Faulty", (Double,), members | {"__module__": __name__}, registered=False), SAMPLES)


def test_a_declared_error_that_does_not_come_is_caught():
    with pytest.raises(CheckError, match="it ran, but should raise InvalidArgumentError"):
        check_op(Double, [SAMPLES[0].raises()])


def test_a_forced_bounds_check_does_not_pass_for_a_declared_error():
    def careless(params, indices, axis, output):
        output[:] = params[indices[0]]

    with pytest.raises(CheckError, match="index is out of bounds"):
        check_op("GatherV2", [Sample(params=[1.0], indices=[5], axis=0).raises()], careless)


def test_the_kernel_of_a_gradient_runs_with_bounds_checks():
    backward = type("Backward", (Double,), {"__module__": __name__}, registered=False)
    members = {"__module__": __name__, "gradient": lambda self, grad: {"x": backward(grad)}}
    kernel_for(backward)(helper_out_of_bounds)
    with pytest.raises(CheckError, match="index is out of bounds"):
        check_op(type("Forward", (Double,), members, registered=False), SAMPLES)


def test_a_kernel_that_never_runs_does_not_pass():
    with pytest.raises(graphops.FailedPreconditionError, match="the kernel never ran"):
        check_op("Size", [Sample(input=[1.0])], lambda input, output: output.fill(7))


def test_a_registered_kernel_that_no_sample_reaches_does_not_pass():
    class Negate(Operation, registered=False):
        x: Input = port(TypeVariable("T"))
        y = output("T")

        def infer(self, x):
            return x.shape

        def reference(self, x):
            return -x

    half, single = Sample(x=np.float16([1])), Sample(x=np.float32([1]))
    assert check_op(Negate, [half, single]).kernel_samples == 0
    kernel_for(Negate)(negate)
    assert check_op(Negate, [half, single]).kernel_samples == 1
    with pytest.raises(NothingCheckedError, match="the kernel never ran"):
        check_op(Negate, [half])


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (iter([]), {}, "has no samples"),
        ([Sample(x=np.float16([1]))], {"kernel": lambda x, y: None}, "the kernel never ran"),
        ([Sample(x=[1.0]).unlike_tensorflow("planted")], {"oracle": "tensorflow"}, "TensorFlow judged no sample"),
    ],
)
def test_a_check_that_ran_nothing_does_not_pass(samples, options, message):
    with pytest.raises(NothingCheckedError, match=message):
        check_op("Neg", samples, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3,), "an op's class or its name"),
        ((Double, SAMPLES[0]), "list of samples"),
        ((Double, SAMPLES, 3), "function"),
        ((Double, SAMPLES, right, "cuda"), "`kernel` is for the CPU"),
    ],
)
def test_a_wrong_call_is_explained(arguments, message):
    with pytest.raises(graphops.InvalidArgumentError, match=message):
        check_op(*arguments)


def negate(x, y):
    y.reshape(-1)[:] = -x.reshape(-1)


def test_a_callers_kernel_replaces_a_built_in_one():
    report = check_op("Neg", [Sample(x=np.ones((2, 3))), Sample(x=np.float16([1]))], negate)
    assert str(report).startswith("Neg passes on cpu: 1 sample (1 on kernels, 0 of errors), 1 more skipped,")
    with pytest.raises(CheckError, match="but the reference gives"):
        check_op("Abs", SAMPLES, negate)


@pytest.mark.parametrize("x", [np.float32([1, np.inf, np.nan]), np.complex64([1j]), np.arange(3000.0)])
def test_a_failure_prints_code_that_repeats_it(x):
    with pytest.raises(CheckError) as first:
        check_op("Tanh", [Sample(x=x)], negate, seed=4)
    code = textwrap.dedent(str(first.value).partition("To reproduce:\n")[2])
    with pytest.raises(CheckError) as second:
        exec(code, {})
    assert str(second.value).splitlines()[0] == str(first.value).splitlines()[0]


def test_the_printed_code_spells_out_a_container():
    sample = Sample(input_handle=ListOf([np.float32([1]), None])).raises()
    with pytest.raises(CheckError) as first:
        check_op("TensorListLength", [sample])
    with pytest.raises(CheckError, match="it ran, but should raise"):
        exec(textwrap.dedent(str(first.value).partition("To reproduce:\n")[2]), {})


def test_check_gradients_judges_a_whole_subgraph(graph):
    x, w = graphops.placeholder("float32", [None]), graphops.variable([0.5, -1.0])
    hidden, noise = x * w, ops.RandomUniform([2], dtype="float32")
    right_way, wrong_way = Double(hidden * noise), ops.StopGradient(hidden) * hidden
    size = len(graph)
    assert check_gradients(right_way, [x, w], {x: [1, 2]}) == 4
    with pytest.raises(CheckError, match="finite differences"):
        check_gradients(wrong_way, [x], {x: [1, 2]})
    assert len(graph) == size


def test_check_gradients_follows_a_path_through_another_input(graph):
    x = graphops.placeholder("float32", [2])
    hidden = ops.StopGradient(x) * x
    with pytest.raises(CheckError, match="finite differences"):
        check_gradients(2 * hidden, [hidden, x], {x: [1, 2]})


def test_check_gradients_passes_over_integer_outputs(graph):
    x = graphops.placeholder("float32", [2])
    assert check_gradients(ops.TopKV2(x, 1), x, {x: [1, 2]}) == 2
    with pytest.raises(graphops.InvalidArgumentError, match="ys must hold a real floating-point tensor"):
        check_gradients(x > 0, x, {x: [1, 2]})


@pytest.mark.oracle
def test_a_reference_that_is_unlike_tensorflow_is_caught(tf):
    impostor = type("Neg", (Double,), {"__module__": __name__}, registered=False)
    with pytest.raises(CheckError, match=r"but TensorFlow gives -5\.0"):
        check_op(impostor, SAMPLES, oracle="tensorflow")
    samples = [SAMPLES[0].unlike_tensorflow("planted"), Sample(x=np.float32([0]))]
    assert check_op(impostor, samples, oracle="tensorflow").tensorflow_samples == 1


@pytest.mark.oracle
def test_an_oracle_without_a_kernel_for_the_samples_does_not_pass(tf):
    with pytest.raises(NothingCheckedError, match="TensorFlow judged no sample of Mod"):
        check_op("Mod", [Sample(x=np.float16([1]), y=np.float16([1]))], oracle="tensorflow")
