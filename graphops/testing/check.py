"""`check_op`: all the checks, on all of an op's samples."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from graphops.cpu.user.kernel import KERNELS, ArrayKernel
from graphops.runtime.session import Session
from graphops.testing.comparison import CheckError
from graphops.testing.reproduction import reproduction
from graphops.testing.sample_checks import SampleChecks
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
    chosen = samples_of(op_class, seed) if samples is None else _as_samples(samples)
    if not chosen:
        raise FailedPreconditionError(f"{op_class.type} has no samples: pass some, or register them with samples_for")

    kernels = {each: ArrayKernel(each, own.function, check_bounds=True) for each, own in KERNELS.items()}
    candidate = ArrayKernel(op_class, kernel, check_bounds=True) if kernel else None
    report, differentiated = Report(op_class.type), False
    for position, sample in enumerate(chosen):
        checks = SampleChecks(op_class, sample, device, kernels, candidate)
        if kernel and not checks.reaches_kernel():
            continue
        try:
            differentiated |= _check_sample(checks, oracle, seed, report)
        except CheckError as error:
            options = {"kernel": kernel, "device": device, "oracle": oracle, "seed": seed}
            code = reproduction(op_class, position if samples is None else sample, options)
            failure = f"{op_class.type} fails on sample {position} (seed {seed}): {error}"
            raise CheckError(f"{failure}\nTo reproduce:\n{indent(code, '    ')}") from error.__cause__
    if candidate and not candidate.was_bound:
        raise FailedPreconditionError(
            f"the kernel never ran: no sample gives a result in Numba's dtypes, or {op_class.type} is not on the tape"
        )
    if differentiated and not report.gradient_elements:
        raise CheckError(
            f"no gradient of {op_class.type} could be compared: on each sample, its reference is too steep,"
            " not smooth or not finite. Add another sample, or mark these `.without_gradient(why)`."
        )
    return report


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
        compared = checks.check_gradient(seed)
        report.gradient_elements += compared or 0
    if oracle:
        report.tensorflow_samples += checks.check_against_tensorflow()
    report.samples += 1
    return compared is not None
