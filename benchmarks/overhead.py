"""The cost of a call and of a small op: chains of a 16 x 16 MatMul and a Tanh."""

import numpy as np
from harness import Workload, compare, onnx, onnx_function, tensorflow_function, tf

import graphops


def workload(layers):
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((1, 16), np.float32), rng.normal(0, 0.2, (16, 16)).astype(np.float32)

    def chain(y, tanh):
        for _ in range(layers):
            y = tanh(y @ w)
        return y

    with graphops.Graph() as graph:
        fed = graphops.placeholder(np.float32, x.shape)
        ours = graphops.Session(graph, threads=1).make_callable(chain(fed, graphops.ops.Tanh), [fed])

    names = ["x", *(f"value{number}" for number in range(1, 2 * layers)), "y"]
    nodes = [
        onnx.helper.make_node(*(("Tanh", [source]) if number % 2 else ("MatMul", [source, "w"])), [names[number + 1]])
        for number, source in enumerate(names[:-1])
    ]
    functions = {
        "graphops": ours,
        "TensorFlow": tensorflow_function(lambda fed: chain(fed, tf.tanh), x.shape),
        "ONNX Runtime": onnx_function(nodes, {"w": w}, x.shape),
    }
    return Workload(f"{2 * layers} ops", x, functions)


if __name__ == "__main__":
    compare(map(workload, [1, 500]))
