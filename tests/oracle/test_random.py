"""Random ops draw TensorFlow's numbers in later runs too, and as its Python functions compose them."""

import numpy as np
import pytest

import graphops

pytestmark = pytest.mark.oracle


def test_three_runs_draw_tensorflows_numbers(tf, rng, tmp_path):
    with tf.Graph().as_default() as theirs:
        seed, logits = tf.compat.v1.placeholder("int32", [2]), rng.standard_normal((2, 5))
        drawn = [
            tf.random.uniform([7], -3, 900, "int64", seed=1),
            tf.random.truncated_normal([7], seed=2),
            *(tf.random.shuffle(np.arange(length), seed=3) for length in (9, 10)),
            *(tf.random.categorical(logits.astype(dtype), 5, seed=4) for dtype in ("float32", "float64")),
            tf.random.stateless_normal([7], tf.random.split(seed)[1]),
            tf.random.stateless_uniform([7], tf.random.fold_in(seed, 5), 0, 10, "int32"),
            tf.nn.experimental.stateless_dropout(tf.ones(30), 0.5, seed),
        ]
    (path := tmp_path / "graph.pb").write_bytes(theirs.as_graph_def().SerializeToString())
    one_thread = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1)
    ours, oracle = graphops.load(path).session, tf.compat.v1.Session(graph=theirs, config=one_thread)
    for run in range(3):
        request = [tensor.name for tensor in drawn], {seed.name: [run, -7]}
        for actual, expected in zip(ours.run(*request), oracle.run(*request), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)
