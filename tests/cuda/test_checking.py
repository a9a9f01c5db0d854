"""`check_op`, its command and its pytest plugin say what ran on the GPU, and do not pass if nothing did."""

import numpy as np
import pytest
from click.testing import CliRunner

from graphops import ops
from graphops.cli import main
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.extend import Input, Operation, output, port
from graphops.testing import NothingCheckedError, Sample, check_op

pytest_plugins = ["pytester"]

FLOATS, INTEGERS = Sample(x=np.float32([2]), y=np.float32([3])), Sample(x=[2], y=[3])
USERS_TEST = """
    import pytest
    from graphops.testing import check_op

    @pytest.mark.graphops_ops("Neg", "StringToNumber")
    def test_it(graphops_op, graphops_device):
        sample = {"x": [1.0]} if graphops_op.type == "Neg" else {"string_tensor": ["1"]}
        check_op(graphops_op, [sample], device=graphops_device)
"""


class FlatPower(Operation, registered=False):
    """Of its expansion, only the reshape runs on a GPU."""

    x: Input = port(np.int32)
    y = output(np.int32)

    def infer(self, x):
        return (x.size,)

    def reference(self, x):
        return x.ravel() ** x.ravel()

    def expand(self):
        flat = ops.Reshape(self.x, [-1])
        return ops.Pow(flat, flat).z


@pytest.mark.parametrize(
    ("op", "sample"),
    [
        ("TopKV2", Sample(input=[3.0, 9.0], k=1)),
        ("StringToNumber", Sample(string_tensor=["1"])),
        ("Shape", Sample(input=[1.0])),
        ("Pow", INTEGERS),
        ("AddV2", Sample(x=[1.0, 2.0], y=[1.0, 2.0, 3.0]).raises()),
        ("ScatterMax", Sample(ref=[1.0], indices=[5], updates=[2.0]).raises()),
        (FlatPower, Sample(x=[[2, 3]])),
    ],
)
def test_an_op_that_never_runs_on_the_gpu_does_not_pass(op, sample):
    with pytest.raises(NothingCheckedError, match=r"no sample of \w+ ran on cuda"):
        check_op(op, [sample], device="cuda")


def test_the_report_counts_the_samples_that_ran_on_the_gpu():
    report = check_op("Pow", [FLOATS, INTEGERS], device="cuda")
    assert (report.samples, report.kernel_samples, report.device, report.simulated) == (2, 1, "cuda", IS_SIMULATED)


def test_an_error_that_a_kernel_reports_counts():
    sample = Sample(params=[1.0], indices=[5], axis=0).raises()
    assert check_op("GatherV2", [sample], device="cuda").kernel_samples == 1


def test_an_assertion_on_numbers_runs_on_the_gpu():
    sample = Sample(condition=True, data=[np.float32([1, 2])])
    assert (
        check_op("Assert", [sample, sample.with_arguments(condition=False).raises()], device="cuda").kernel_samples == 2
    )


def test_the_command_fails_an_op_without_a_kernel():
    result = CliRunner().invoke(main, ["test-op", "StringToNumber", "--device", "cuda"])
    assert (result.exit_code, result.stdout) == (3, "")
    assert "no sample of StringToNumber ran on cuda" in result.stderr


def test_the_plugin_finds_the_simulator(pytester, monkeypatch):
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    pytester.makepyfile(USERS_TEST)
    pytester.runpytest_subprocess().assert_outcomes(passed=3, skipped=1)
    pytester.runpytest_subprocess("--graphops-device=cuda").assert_outcomes(passed=1, failed=1)


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator has no driver")
def test_the_plugin_finds_a_gpu(pytester):
    pytester.makepyfile("def test_it(graphops_device): pass")
    result = pytester.runpytest("-v")  # in this process, which may have the stand-in for the driver
    result.stdout.fnmatch_lines(["*test_it?cpu? PASSED*", "*test_it?cuda? PASSED*"])


def test_the_plugin_says_why_it_finds_no_gpu(pytester, monkeypatch, has_real_driver):
    if has_real_driver:
        pytest.skip("there is a driver")
    monkeypatch.delenv("NUMBA_ENABLE_CUDASIM", raising=False)
    pytester.makepyfile(USERS_TEST)
    result = pytester.runpytest_subprocess("-rs")
    result.assert_outcomes(passed=2, skipped=2)
    result.stdout.fnmatch_lines(["*there is no NVIDIA driver*"])
