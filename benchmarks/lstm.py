"""BlockLSTMV2 beside the LSTMs of TensorFlow, ONNX Runtime and PyTorch."""

import numpy as np
import torch
from harness import Workload, compare, onnx, onnx_function, tensorflow_function, tf
from timing import LSTM_SHAPES, command_line

import graphops

TOLERANCES = {"float32": 2e-5, "int16": 1e-3, "int8": 5e-2}


def in_graphops(ports, shape, threads, precision):
    with graphops.Graph() as graph:
        x = graphops.placeholder(np.float32, shape)
        lstm = graphops.ops.BlockLSTMV2(x=x, **ports)
    return graphops.Session(graph, threads=threads, precision=precision).make_callable(lstm.h, [x])


def in_onnx_runtime(w_x, w_h, bias, shape, threads):
    def reordered(array):
        i, f, c, o = np.split(array, 4)
        return np.concatenate([i, o, f, c])[None]

    weights = {"w_x": reordered(w_x), "w_h": reordered(w_h), "bias": np.hstack([reordered(bias), 0 * bias[None]])}
    node = onnx.helper.make_node("LSTM", ["x", *weights], ["y"], hidden_size=w_h.shape[1])
    function = onnx_function([node], weights, shape, threads)
    return lambda x: function(x)[:, 0]


def in_pytorch(w_x, w_h, bias):
    layer = torch.nn.LSTM(w_x.shape[1], w_h.shape[1]).eval()
    arrays = {"weight_ih_l0": w_x, "weight_hh_l0": w_h, "bias_ih_l0": bias, "bias_hh_l0": 0 * bias}
    layer.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return lambda x: layer(torch.from_numpy(x))[0].numpy()


def workload(sizes, threads, precision):
    steps, batch, inputs, cells = map(int, sizes.split(","))
    rng = np.random.default_rng(0)
    x = rng.standard_normal((steps, batch, inputs), np.float32)
    w = rng.normal(0, (inputs + cells) ** -0.5, (inputs + cells, 4 * cells)).astype(np.float32)
    bias, state = rng.normal(0, 0.1, 4 * cells).astype(np.float32), np.zeros((batch, cells), np.float32)
    ports = {"seq_len_max": steps, "cs_prev": state, "h_prev": state, "w": w, "b": bias}
    ports |= dict.fromkeys(["wci", "wcf", "wco"], state[0])
    w_x, w_h = w[:inputs].T, w[inputs:].T
    functions = {
        "graphops": in_graphops(ports, x.shape, threads, precision),
        "TensorFlow": tensorflow_function(lambda fed: tf.raw_ops.BlockLSTMV2(x=fed, **ports).h, x.shape, threads),
        "ONNX Runtime": in_onnx_runtime(w_x, w_h, bias, x.shape, threads),
        "PyTorch": in_pytorch(w_x, w_h, bias),
    }
    return Workload(
        f"{sizes} in {precision}".removesuffix(" in float32"), x, functions, tolerance=TOLERANCES[precision]
    )


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument(
        "shapes", nargs="*", default=LSTM_SHAPES, metavar="T,B,I,H", help="steps, batch, inputs and cells"
    )
    parser.add_argument("--precision", choices=TOLERANCES, default="float32", help="of graphops; the peers use float32")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    compare((workload(sizes, options.threads, options.precision) for sizes in options.shapes), options.rounds)
