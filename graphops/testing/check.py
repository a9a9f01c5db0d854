"""`check_op`: all the checks, on all of an op's samples."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from graphops.cpu.user.kernel import KERNELS, ArrayKernel
from graphops.runtime.session import Session
from graphops.testing.checks import SampleChecks
from graphops.testing.comparison import CheckError
from graphops.testing.reproduction import reproduction
from graphops.testing.sampling import Sample, samples_of
from ops_registry import FailedPreconditionError, Graph, InvalidArgumentError, Operation
from ops_registry.core.registry import as_op_class


@dataclass
class Report:
    """How much a passing `check_op` has checked."""

    op: str
    samples: int = 0
    errors: int = 0  # samples that declare an error
    gradient_elements: int = 0
    tensorflow_samples: int = 0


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
    With `oracle="tensorflow"`, results and errors are also held against `tf.raw_ops`.

    >>> check_op("Mul", [{"x": [[1.0], [2.0]], "y": [3.0, 4.0]}])
    Report(op='Mul', samples=1, errors=0, gradient_elements=8, tensorflow_samples=0)
    """
    op_class = as_op_class(op)
    if oracle not in (None, "tensorflow"):
        raise InvalidArgumentError(f"oracle must be None or 'tensorflow', not {oracle!r}")
    Session(Graph(), device)  # A missing device is the caller's error, not the op's failure.
    given = samples_of(op_class, seed) if samples is None else samples
    chosen = [sample if isinstance(sample, Sample) else Sample(**sample) for sample in given]
    if not chosen:
        raise FailedPreconditionError(f"{op_class.type} has no samples: pass some, or register them with samples_for")

    function = kernel or (KERNELS[op_class].function if op_class in KERNELS else None)
    checked_kernel = ArrayKernel(op_class, function, check_bounds=True) if function else None
    report = Report(op_class.type)
    for position, sample in enumerate(chosen):
        checks = SampleChecks(op_class, sample, checked_kernel, device)
        if kernel and not checks.reaches_kernel():
            continue
        try:
            _check_sample(checks, oracle, seed, report)
        except CheckError as error:
            options = {"kernel": kernel, "device": device, "oracle": oracle, "seed": seed}
            code = reproduction(op_class, position if samples is None else sample, options)
            failure = f"{op_class.type} fails on sample {position} (seed {seed}): {error}"
            raise CheckError(f"{failure}\nTo reproduce:\n{indent(code, '    ')}") from error.__cause__
    if not report.samples:
        raise FailedPreconditionError("no sample has dtypes that a Numba kernel can take")
    return report


def _check_sample(checks: SampleChecks, oracle: str | None, seed: int, report: Report) -> None:
    if checks.sample.error:
        checks.check_refusal(checks.sample.error)
        report.errors += 1
    else:
        checks.check_values()
        report.gradient_elements += checks.check_gradient(seed)
    if oracle:
        report.tensorflow_samples += checks.check_against_tensorflow()
    report.samples += 1
