"""`check_op`: all the checks, on all of an op's samples."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from graphops.kernels.user import GPU_KERNELS, KERNELS, ArrayKernel
from graphops.runtime.inspection.text import counted
from graphops.runtime.session import Session
from graphops.testing.comparison import CheckError, NoDeviceKernelError, NothingCheckedError
from graphops.testing.reproduction import reproduction
from graphops.testing.sample_checks import SampleChecks
from graphops.testing.sampling import Sample, samples_of
from ops_registry import Graph, InvalidArgumentError, Operation
from ops_registry.core.registry import as_op_class


@dataclass
class Report:
    """How much a passing `check_op` has checked."""

    op: str
    samples: int = 0
    errors: int = 0  # samples that declare an error
    gradient_elements: int = 0
    tensorflow_samples: int = 0
    kernel_samples: int = 0  # that ran on the device's kernels, and not in Python or, for a GPU, on the CPU
    skipped_samples: int = 0  # that a caller's kernel cannot take; they are not among `samples`
    pinned_inputs: list[str] = field(default_factory=list)  # that cost a trace for each new size or static value
    device: str = "cpu"
    simulated: bool = False  # whether Numba's simulator played the GPU

    def __str__(self) -> str:
        details = [
            f"{self.kernel_samples} on kernels",
            f"{self.errors} of errors",
            *[f"{self.tensorflow_samples} judged by TensorFlow"] * bool(self.tensorflow_samples),
        ]
        return (
            f"{self.op} passes on {self.device}{' (simulated)' * self.simulated}:"
            f" {counted(self.samples, 'sample')} ({', '.join(details)}),"
            f"{f' {self.skipped_samples} more skipped,' * bool(self.skipped_samples)}"
            f" {counted(self.gradient_elements, 'gradient element')}"
        )


def check_op(
    op: type[Operation] | str,
    samples: Iterable[Sample | Mapping[str, Any]] | None = None,
    kernel: Callable[..., Any] | None = None,
    device: str = "cpu",
    *,
    oracle: str | None = None,
    seed: int = 0,
) -> Report:
    """Test an op on `samples`, or on its registered ones, and raise CheckError at the first failure.

    `kernel` is a Numba function over arrays to test in place of the op's own; samples of
    half types and strings, which Numba lacks, are then left out. Users' kernels run with bounds checks.
    With `oracle="tensorflow"`, results and errors are also compared with `tf.raw_ops`.
    NothingCheckedError is raised if no sample reaches the user's kernel, the GPU or the oracle that was to be used.

    >>> print(check_op("Mul", [{"x": [[1.0], [2.0]], "y": [3.0, 4.0]}]))
    Mul passes on cpu: 1 sample (1 on kernels, 0 of errors), 8 gradient elements
    """
    op_class = as_op_class(op)
    if oracle not in (None, "tensorflow"):
        raise InvalidArgumentError(f"oracle must be None or 'tensorflow', not {oracle!r}")
    if kernel is not None and device != "cpu":
        raise InvalidArgumentError("`kernel` is for the CPU: register one for a GPU with kernel_for(op, device='cuda')")
    opened = Session(Graph(), device).planning.device  # A missing device is the caller's error, not the op's failure.
    chosen = samples_of(op_class, seed) if samples is None else _as_samples(samples)
    if not chosen:
        raise NothingCheckedError(f"{op_class.type} has no samples: pass some, or register them with samples_for")

    kernels = {each: ArrayKernel(each, own.function, check_bounds=True) for each, own in KERNELS.items()}
    candidate = None if kernel is None else ArrayKernel(op_class, kernel, check_bounds=True)
    has_users_kernel = candidate is not None or op_class in (KERNELS if device == "cpu" else GPU_KERNELS)
    report = Report(op_class.type, device=device, simulated=hasattr(opened, "driver") and opened.driver.is_simulated)
    differentiated = False
    for position, sample in enumerate(chosen):
        checks = SampleChecks(op_class, sample, device, kernels, candidate)
        may_run_on_kernel = not has_users_kernel or checks.reaches_kernel()
        if candidate and not may_run_on_kernel:
            report.skipped_samples += 1
            continue
        try:
            differentiated |= _check_sample(checks, oracle, seed, report)
        except CheckError as error:
            options = {"kernel": kernel, "device": device, "oracle": oracle, "seed": seed}
            code = reproduction(op_class, position if samples is None else sample, options)
            failure = f"{op_class.type} fails on sample {position} (seed {seed}): {error}"
            raise CheckError(f"{failure}\nTo reproduce:\n{indent(code, '    ')}") from error.__cause__
        report.kernel_samples += may_run_on_kernel and checks.ran_on_kernel()
    if candidate:
        has_missed_kernel = not candidate.was_bound
    else:  # Samples that the shape rule refuses need no kernel.
        has_missed_kernel = has_users_kernel and not report.kernel_samples and report.samples > report.errors
    _require_coverage(report, has_missed_kernel, oracle)
    if differentiated and not report.gradient_elements:
        raise CheckError(
            f"no gradient of {op_class.type} could be compared: on each sample, its reference is too steep,"
            " not smooth or not finite. Add another sample, or mark these `.without_gradient(why)`."
        )
    return report


def _require_coverage(report: Report, has_missed_kernel: bool, oracle: str | None) -> None:
    """Raise NothingCheckedError if no sample has reached something that the caller meant to use."""
    if has_missed_kernel:
        raise NothingCheckedError(
            f"the kernel never ran: no sample gives a result in Numba's dtypes, or {report.op} is not on the tape"
        )
    if report.device != "cpu" and not report.kernel_samples:
        raise NoDeviceKernelError(
            f"no sample of {report.op} ran on {report.device}: it has no kernel there for their dtypes,"
            " or they are refused before a kernel runs"
        )
    if oracle and not report.tensorflow_samples:
        raise NothingCheckedError(
            f"TensorFlow judged no sample of {report.op}: it has no CPU kernel for their dtypes,"
            " or they are marked `.unlike_tensorflow(why)`"
        )


def _as_samples(given: Iterable[Sample | Mapping[str, Any]]) -> list[Sample]:
    if isinstance(given, Sample | Mapping):
        raise InvalidArgumentError("samples must be a list of samples, not one")
    return [sample if isinstance(sample, Sample) else Sample(**sample) for sample in given]


def _check_sample(checks: SampleChecks, oracle: str | None, seed: int, report: Report) -> bool:
    """Add to `report`, and return whether the sample was differentiated."""
    compared = None
    if checks.sample.error:
        checks.check_refusal(checks.sample.error)
        report.errors += 1
    else:
        checks.check_values()
        report.pinned_inputs = sorted(checks.pinned.union(report.pinned_inputs))
        compared = checks.check_gradient(seed)
        report.gradient_elements += compared or 0
    if oracle:
        report.tensorflow_samples += checks.check_against_tensorflow()
    report.samples += 1
    return compared is not None
