"""One training step of an LSTM (forward, backward, Adam) beside its peers': training.py [T,B,I,H ...].

"TensorFlow" is its fused BlockLSTM, since the registered gradient of BlockLSTMV2 is wrong; "Keras" is
its usual LSTM layer in a tf.function. All start from the same weights, and must agree on the loss after some steps.
"""

import sys

import numpy as np
import torch
from harness import Workload, compare, tensorflow_function, tf

import graphops
from graphops import functional, nn

SHAPES = ["100,16,128,256", "200,32,32,64"]
RATE = 1e-4
EPSILON = 1e-12  # The libraries add it at different places.


def in_graphops(w_x, w_h, bias, shape):
    with graphops.Graph() as graph:
        x, layer = graphops.placeholder(np.float32, shape), nn.LSTM(len(w_x), len(w_h))
        loss = functional.mean(functional.square(layer(x)[0]))
        train = nn.Adam(RATE, epsilon=EPSILON).minimize(loss)
    session = graphops.Session(graph, threads=1)
    layer.load_keras(session, [w_x, w_h, bias])
    step = session.make_callable([loss, train], [x])
    return lambda array: step(array)[0]


def in_tensorflow(w_x, w_h, bias, shape):
    def trainable(array):
        i, f, c, o = np.split(array, 4, -1)
        return tf.Variable(np.concatenate([i, c, f, o], -1))

    def build(x):
        state = np.zeros((shape[0], len(w_h)), np.float32)
        ports = {"seq_len_max": shape[1], "x": tf.transpose(x, [1, 0, 2]), "cs_prev": state, "h_prev": state}
        ports |= dict.fromkeys(["wci", "wcf", "wco"], state[0])
        w, b = trainable(np.vstack([w_x, w_h])), trainable(bias)
        lstm = tf.raw_ops.BlockLSTM(w=w, b=b, forget_bias=0, cell_clip=0, **ports)
        loss = tf.reduce_mean(tf.square(lstm.h))
        with tf.control_dependencies([tf.compat.v1.train.AdamOptimizer(RATE, epsilon=EPSILON).minimize(loss)]):
            return tf.identity(loss)

    return tensorflow_function(build, shape)


def in_keras(w_x, w_h, bias, shape):
    layer, optimizer = (
        tf.keras.layers.LSTM(len(w_h), return_sequences=True),
        tf.keras.optimizers.Adam(RATE, epsilon=EPSILON),
    )
    layer.build(shape)
    layer.set_weights([w_x, w_h, bias])

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(layer(x)))
        optimizer.apply(tape.gradient(loss, layer.trainable_weights), layer.trainable_weights)
        return loss

    return lambda x: step(x).numpy()


def in_pytorch(w_x, w_h, bias):
    layer = torch.nn.LSTM(len(w_x), len(w_h), batch_first=True)
    arrays = {"weight_ih_l0": w_x.T, "weight_hh_l0": w_h.T, "bias_ih_l0": bias, "bias_hh_l0": 0 * bias}
    layer.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    layer.bias_hh_l0.requires_grad_(False)  # The others have one bias.
    optimizer = torch.optim.Adam(layer.parameters(), RATE, eps=EPSILON, fused=True)

    def step(x):
        optimizer.zero_grad()
        loss = layer(torch.from_numpy(x))[0].square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def workload(sizes):
    steps, batch, inputs, cells = map(int, sizes.split(","))
    rng = np.random.default_rng(0)
    x = rng.standard_normal((batch, steps, inputs), np.float32)
    w = rng.normal(0, (inputs + cells) ** -0.5, (inputs + cells, 4 * cells)).astype(np.float32)
    weights = w[:inputs], w[inputs:], rng.normal(0, 0.1, 4 * cells).astype(np.float32)
    functions = {
        "graphops": in_graphops(*weights, x.shape),
        "TensorFlow": in_tensorflow(*weights, x.shape),
        "Keras": in_keras(*weights, x.shape),
        "PyTorch": in_pytorch(*weights),
    }
    for function in [*functions.values()] * 3:
        function(x)
    return Workload(sizes, x, functions)


if __name__ == "__main__":
    torch.set_num_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    compare(map(workload, sys.argv[1:] or SHAPES))
