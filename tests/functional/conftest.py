from contextlib import nullcontext

import numpy as np
import pytest

import graphops
from graphops import functional
from graphops.testing.comparison import compare


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


@pytest.fixture(params=["known sizes", "unknown sizes", pytest.param("in TensorFlow", marks=pytest.mark.oracle)])
def agrees(request, tmp_path):
    """Hold what a function builds against what a function of arrays returns, in values, dtypes and shapes."""

    def run_in_tensorflow(graph, fetches, feeds):
        tf = request.getfixturevalue("tf")
        graphops.write_graph(graph, tmp_path / "graph.pb")
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / "graph.pb").read_bytes()), name="")
            return session.run([y.name for y in fetches], {x.name: array for x, array in feeds.items()})

    def check(ours, theirs, *arrays, sized_by_values=False):
        known = request.param == "known sizes"
        with graphops.Graph() as graph:
            inputs = [graphops.placeholder(a.dtype, a.shape if known else [None] * a.ndim) for a in arrays]
        with nullcontext() if inputs else graph:  # Given a Tensor, a function must find the graph by itself.
            outputs = listed(ours(*inputs))
        feeds = dict(zip(inputs, arrays, strict=True))
        if request.param == "in TensorFlow":
            results = run_in_tensorflow(graph, outputs, feeds)
        else:
            results = graphops.Session(graph).run(outputs, feeds)
        with np.errstate(all="ignore"):
            expected = listed(theirs(*arrays))
        for output, result, wanted in zip(outputs, results, expected, strict=True):
            compare(output.name, np.asarray(result), np.asarray(wanted), "NumPy")
            assert not known or sized_by_values or output.shape == np.shape(wanted)

    return check


@pytest.fixture
def as_numpy(agrees):
    """Hold a function that takes a namespace to give the same with `functional` as with `numpy`."""

    def check(function, *arrays, **options):
        agrees(lambda *xs: function(functional, *xs), lambda *xs: function(np, *xs), *arrays, **options)

    return check


@pytest.fixture
def real(rng):
    return lambda *shape: rng.standard_normal(shape, np.float32)
