"""Timing graphops beside its peers on one thread, and setting those peers up."""

import os
import platform
import statistics
import time
from importlib.metadata import version

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "ORT_DISABLE_TELEMETRY": "1"}

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf

ROUNDS, SECONDS_PER_TURN = 9, 0.1


def tensorflow_function(build, shape):
    """Return `build(x)` as a function of a float32 array."""
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    with tf.Graph().as_default():
        x = tf.compat.v1.placeholder(tf.float32, shape)
        y, session = build(x), tf.compat.v1.Session(config=config)
        session.run(tf.compat.v1.global_variables_initializer())
        return session.make_callable(y, [x])


def onnx_function(nodes, weights, shape):
    """Return the nodes that lead from "x" to "y" as a function of a float32 array."""
    x, y = (onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in (("x", shape), ("y", None)))
    tensors = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = onnx.helper.make_graph(nodes, "benchmark", [x], [y], tensors)
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda array: session.run(None, {"x": array})[0]


def median_seconds(function, x):
    function(x)
    times, deadline = [], time.perf_counter() + SECONDS_PER_TURN
    while (start := time.perf_counter()) < deadline or len(times) < 3:
        function(x)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(workloads):
    """Print a Markdown row for each `(label, x, functions)`, then graphops's mean lead over each peer.

    The functions take turns, so that a change in the machine's speed falls on all of them.
    """
    leads = {}
    for number, (label, x, functions) in enumerate(workloads):
        results = {name: function(x) for name, function in functions.items()}
        for name, result in results.items():
            np.testing.assert_allclose(result, results["TensorFlow"], atol=2e-5, err_msg=name)
        rounds = [{name: median_seconds(function, x) for name, function in functions.items()} for _ in range(ROUNDS)]
        peers = [name for name in functions if name != "graphops"]
        for times in rounds:
            times["best peer"] = min(times[name] for name in peers)
        row = {name: statistics.median(t[name] / t["graphops"] for t in rounds) for name in [*peers, "best peer"]}
        if number == 0:
            print(f"| workload | graphops | {' | '.join(row)} |\n|{'---|' * (len(row) + 2)}")
        milliseconds = 1e3 * statistics.median(times["graphops"] for times in rounds)
        print(
            f"| {label} | {milliseconds:.3g} ms | {' | '.join(f'{lead:.2f}x' for lead in row.values())} |", flush=True
        )
        for name, lead in row.items():
            leads.setdefault(name, []).append(lead)
    print(f"| geometric mean | | {' | '.join(f'{statistics.geometric_mean(row):.2f}x' for row in leads.values())} |")
    packages = ", ".join(f"{name} {version(name)}" for name in ("tensorflow-cpu", "onnxruntime", "torch", "numba"))
    print(f"\nPython {platform.python_version()}, {packages}")
