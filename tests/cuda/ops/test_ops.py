"""Every op that a GPU runs, on those of its samples that are small enough for a machine without one."""

from statistics import median

import numpy as np
import pytest

from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.testing import check_op, samples_of
from graphops.testing.inventory import gpu_ops
from ops_registry.random.distributions import RandomOp

MOST_ELEMENTS = 200 if IS_SIMULATED else 20_000


def size_of(value):
    if isinstance(value, list):
        return max(map(size_of, value), default=0)
    return value.size if isinstance(value, np.ndarray) else 0


def checked_ops():
    """The simulator is slow, so it takes one of the random ops that share a draw and so a kernel."""
    return {op.draw if IS_SIMULATED and issubclass(op, RandomOp) else op: op for op in gpu_ops()}.values()


@pytest.mark.parametrize("op", list(checked_ops()), ids=lambda op: op.type)
def test_it_passes_check_op(op, graphops_seed):
    sizes = {sample: size_of([*sample.arguments.values()]) for sample in samples_of(op, graphops_seed)}
    samples = [sample for sample, size in sizes.items() if size <= max(MOST_ELEMENTS, median(sizes.values()))]
    if IS_SIMULATED:
        samples = [sample.without_resizing("the simulator is slow; the stand-in resizes it") for sample in samples]
    assert check_op(op, samples, device="cuda", seed=graphops_seed).samples == len(samples) > 0
