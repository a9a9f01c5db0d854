"""The LSTM's forward kernel, with and without the phases in which a read of the weights serves two steps."""

import numpy as np
import pytest

from graphops import Session, ops, placeholder
from ops_registry.core.inference import evaluate


@pytest.mark.parametrize(("batch", "cells"), [(1, 101), (2, 130), (5, 101), (3, 261), (20, 261)])
def test_it_matches_the_reference_on_any_number_of_threads(vector_bits, graph, rng, batch, cells):
    x, state = placeholder("float32", [None, batch, 7]), rng.normal(size=(batch, cells))
    weights, peepholes = rng.normal(0, cells**-0.5, (7 + cells, 4 * cells)), rng.normal(0, 0.1, (3, cells))
    lstm = ops.BlockLSTMV2(36, x, state, state, weights, *peepholes, rng.normal(size=4 * cells), use_peephole=True)
    fed = rng.standard_normal((37, batch, 7), np.float32)
    expected = evaluate(lstm, [fed if tensor is x else tensor.op.value.array for tensor in lstm.input_tensors])
    alone, together = (Session(graph, threads=threads).run(list(lstm), {x: fed}) for threads in (1, 3))
    np.testing.assert_allclose(alone, expected, atol=1e-5)
    np.testing.assert_array_equal(together, alone)
