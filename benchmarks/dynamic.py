"""Work whose shapes change: requests of many lengths, and loops that grow, fill lists or select by a mask.

TensorFlow runs a `tf.function`, and graphops the SavedModel of it, both on one thread.
"""

import tempfile

import numpy as np
from harness import Workload, compare, tf

import graphops

WIDTH = 32
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(0, np.prod(shape[:-1]) ** -0.5, shape).astype(np.float32)


FILTERS, SQUARE = [normal(5, WIDTH, WIDTH) for _ in range(3)], [normal(WIDTH, WIDTH) for _ in range(3)]


def convolve(x):
    for filter in FILTERS:
        x = tf.nn.relu(tf.nn.conv1d(x, filter, 1, "SAME"))
    return tf.nn.softmax(tf.reduce_max(x, 1) @ SQUARE[0])


def decode(memory):
    """Each step attends to all before it, and appends its result."""
    for _ in tf.range(50):
        tf.autograph.experimental.set_loop_options(shape_invariants=[(memory, tf.TensorShape([None, None, WIDTH]))])
        scores = tf.matmul(memory[:, -1:] @ SQUARE[0], memory, transpose_b=True)
        memory = tf.concat([memory, tf.tanh(tf.nn.softmax(scores) @ memory @ SQUARE[1])], 1)
    return memory


def decay(x):
    """Only the data tells how long the list becomes."""
    means = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    while tf.norm(x) > 0.01:
        x = tf.tanh(x) * 0.95
        means = means.write(means.size(), tf.reduce_mean(x, [0, 1]))
    return means.stack()


def select(x):
    """Each step keeps another number of rows."""
    return tf.map_fn(lambda rows: tf.reduce_sum(tf.tanh(rows[rows[:, 0] > 0] @ SQUARE[2]), 0), x)


def workload(label, function, shapes):
    """A turn is one request of each shape."""
    module = tf.Module()
    module.call = tf.function(function, input_signature=[tf.TensorSpec([None, None, WIDTH], name="x")])
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, module.call)
        ours = graphops.load(folder, threads=1).signatures["serving_default"]
    theirs = module.call.get_concrete_function()
    functions = {
        "graphops": lambda requests: np.concatenate([ours(x=x)["output_0"] for x in requests]),
        "TensorFlow": lambda requests: np.concatenate([theirs(tf.constant(x)) for x in requests]),
    }
    return Workload(label, [rng.standard_normal((*shape, WIDTH), np.float32) for shape in shapes], functions)


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    lengths = [(1 + length % 3, length) for length in rng.permutation(range(10, 110))]
    compare(
        [
            workload("A 1-D CNN on 100 shapes", convolve, lengths),
            workload("Decoding with a growing cache", decode, [(2, 10)]),
            workload("A list that grows until convergence", decay, [(2, 10)]),
            workload("A mask in a loop", select, [(100, 20)]),
        ]
    )
