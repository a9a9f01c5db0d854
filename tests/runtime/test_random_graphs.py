"""Random graphs of many ops agree with their references, through every rewrite, view and shared buffer."""

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, ops
from graphops.testing import run_reference


def builders(rng, pick):
    """Return ways to make a node from earlier ones. Each is smooth and bounded, so rounding errors stay small."""

    def axis(x):
        return int(rng.integers(max(len(x.shape), 1)))

    return [
        lambda x: ops.Tanh(x + pick()),
        lambda x: ops.Sigmoid(x - pick()) * x,
        lambda x: ops.Maximum(x, pick()),
        lambda x: ops.Sin(x) / (1 + ops.Square(pick())),
        lambda x: ops.SelectV2(rng.random((4, 1)) < 0.5, x, -pick()),
        lambda x: ops.Tanh(x @ pick()),
        lambda x: ops.Tanh(ops.BatchMatMulV2(x, pick(), adj_y=True)),
        lambda x: ops.Softmax(x),
        lambda x: ops.Mean(x, axis(x), keep_dims=bool(rng.integers(2))),
        lambda x: ops.Max(x, axis(x)),
        lambda x: ops.Tanh(ops.Cumsum(x, axis(x), reverse=True)),
        lambda x: ops.Transpose(x, rng.permutation(len(x.shape))),
        lambda x: ops.Reshape(x, ops.Shape(x).output[::-1]),
        lambda x: ops.Reshape(x, [-1, ops.Shape(x).output[-1]]),
        lambda x: ops.ConcatV2([x, pick()], axis(x)),
        lambda x: ops.Pack([x, pick()], axis=axis(x)),
        lambda x: ops.Split(axis(x), x, num_split=2).output[1],
        lambda x: ops.Pad(x, rng.integers(0, 2, (len(x.shape), 2))),
        lambda x: ops.ZerosLike(x) + ops.Identity(pick()),
        lambda x: x[..., ::-1],
        lambda x: x[-1],
        lambda x: x[[0, -1, 0]],
        lambda x: ops.Reshape(x, [-1]).output[ops.Range(0, ops.Size(x), 1).output % 3 < 1],
        lambda x: graphops.cond(ops.Size(x) > 20, lambda: -x, lambda: x * x / (1 + x * x)),
    ]


@pytest.mark.parametrize("seed", range(25))
def test_a_random_graph_agrees_with_its_references(graph, session, seed):
    rng = np.random.default_rng(seed)
    values, feeds = {}, {}
    for shape in [(4, 18), (18,), (2, 4, 18), (18, 4), (4, 1), ()]:
        array = rng.standard_normal(shape).astype(np.float32)
        if rng.random() < 0.3:
            values[graphops.constant(array)] = array
        else:
            tensor = graphops.placeholder(np.float32, [size if rng.random() < 0.5 else None for size in shape])
            values[tensor] = feeds[tensor] = array

    def pick():
        return list(values)[rng.integers(len(values))]

    ways = builders(rng, pick)
    while len(values) < 50:
        try:
            tensor = ways[rng.integers(len(ways))](pick()).as_tensor()
            [array] = run_reference([tensor], values)
        except InvalidArgumentError:
            continue  # These shapes do not fit this op.
        if tensor.shape is not None and 0 < array.size < 5000:
            values[tensor] = array

    fetches = [*list(values)[-6:], pick(), pick()]
    for tensor, actual in zip(fetches, session.run(fetches, feeds), strict=True):
        np.testing.assert_allclose(actual, values[tensor], rtol=1e-4, atol=1e-4, strict=True, err_msg=tensor.name)
