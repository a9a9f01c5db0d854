import numpy as np
import pytest

from graphops.internal_ops.shape_check import Check
from graphops.passes.constant_folding import fold_known_values
from graphops.passes.cse import eliminate_common_subexpressions
from graphops.passes.expand import expand
from graphops.passes.pruning.prune import prune
from graphops.passes.simplify import simplify
from graphops.testing import run_reference
from ops_registry import ops, placeholder
from ops_registry.core.inference import evaluate
from ops_registry.core.operation import as_tensors


def interpreted(computation, arrays):
    values = dict(zip(computation.inputs, arrays, strict=True))
    for op in computation.operations():
        if not isinstance(op, Check):
            values.update(zip(op.output_tensors, evaluate(op, [values[t] for t in op.input_tensors]), strict=True))
    return [values[tensor] for tensor in computation.outputs]


@pytest.fixture
def feeds():
    return {}


@pytest.fixture
def fed(graph, rng, feeds):
    """Make a placeholder that is fed random numbers. A negative size is one that the graph does not know."""

    def make(*sizes, dtype="float32"):
        tensor = placeholder(dtype, [None if size < 0 else size for size in sizes])
        values = rng.normal(size=[abs(size) for size in sizes])
        feeds[tensor] = values > -0.5 if dtype == "bool" else values.astype(dtype)
        return tensor

    return make


@pytest.fixture
def weights(rng):
    return lambda *shape: rng.uniform(0.5, 1.5, shape).astype(np.float32) * rng.choice(np.float32([-1, 1]), shape)


@pytest.fixture
def simplified(feeds):
    """Simplify, hold the results to the references, and return the types of the nodes whose values depend on feeds."""

    def check(fetches, invariant=(), like=None):
        fetches = as_tensors(fetches)
        computation = prune(list(feeds), fetches, [])
        expand(computation, lambda op: op.expand())
        fold_known_values(computation)
        eliminate_common_subexpressions(computation)
        inputs = dict(zip(feeds, computation.inputs, strict=True))
        simplify(computation, [inputs[tensor] for tensor in invariant])

        results = interpreted(computation, feeds.values())
        for result, expected in zip(results, run_reference(fetches if like is None else like, feeds), strict=True):
            np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4, strict=True)

        changing, types = {inputs[tensor] for tensor in feeds if tensor not in invariant}, []
        for op in computation.operations():
            if not isinstance(op, Check | ops.Shape) and not changing.isdisjoint(op.input_tensors):
                changing.update(op.output_tensors)
                types.append(op.type)
        return types

    return check
