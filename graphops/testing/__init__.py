"""Testing ops and kernels, ours or your own. `strategies` has Hypothesis strategies."""

from graphops.testing.check import Report, check_op
from graphops.testing.comparison import CheckError, NothingCheckedError
from graphops.testing.derivatives import check_gradients
from graphops.testing.interpreter import run_reference
from graphops.testing.sampling import Draw, Sample, samples_for, samples_of
from graphops.testing.trial import run_op

__all__ = [
    "CheckError",
    "Draw",
    "NothingCheckedError",
    "Report",
    "Sample",
    "check_gradients",
    "check_op",
    "run_op",
    "run_reference",
    "samples_for",
    "samples_of",
]
