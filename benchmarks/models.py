"""Typical Keras models, exported as SavedModels, beside TensorFlow, ONNX Runtime, OpenVINO and LiteRT.

Their batch and time axes are free, as they would be in service. Only the peers that convert them are told the shapes.
"""

import tempfile
from functools import partial

import numpy as np
from converted import converted_peers
from harness import Workload, compare, tensorflow_session, tf
from peak import fma_peak
from timing import command_line

import graphops

keras, layers = tf.keras, tf.keras.layers
WORDS = 10_000


def tokens(rng, batch, steps):
    """Return sentences of half to all of `steps` words, padded with zeros."""
    lengths = np.linspace(steps, steps // 2, batch)[:, None]
    return rng.integers(1, WORDS, (batch, steps), np.int32) * (np.arange(steps) < lengths)


def masked_bilstm(rng):
    x = keras.Input([None], dtype="int32")
    y = layers.Embedding(WORDS, 100, mask_zero=True)(x)
    y = layers.Bidirectional(layers.LSTM(128, return_sequences=True))(y)
    return keras.Model(x, layers.Dense(17, "softmax")(y)), tokens(rng, 8, 50)


def stacked_gru(rng):
    x = keras.Input([None, 64])
    y = layers.GRU(128)(layers.GRU(128, return_sequences=True)(x))
    return keras.Model(x, layers.Dense(12, "softmax")(y)), rng.standard_normal((1, 100, 64), np.float32)


def transformer_encoder(rng):
    width, heads = 256, 4
    x = keras.Input([None], dtype="int32")
    y = layers.Embedding(WORDS, width)(x)
    for _ in range(4):
        y = layers.LayerNormalization()(y + layers.MultiHeadAttention(heads, width // heads)(y, y))
        y = layers.LayerNormalization()(y + layers.Dense(width)(layers.Dense(4 * width, "gelu")(y)))
    return keras.Model(x, layers.Dense(5, "softmax")(layers.GlobalAveragePooling1D()(y))), tokens(rng, 1, 128)


def mobilenet_v2(rng):
    model = keras.applications.MobileNetV2(weights=None)
    images = rng.standard_normal((4, 224, 224, 3), np.float32)
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(images, training=True)  # Without real statistics, the activations would fade to nothing.
    return model, images[:1]


def small_cnn(rng):
    y = x = keras.Input([32, 32, 3])
    for channels in (32, 64, 128):
        y = layers.MaxPool2D()(layers.Conv2D(channels, 3, padding="same", activation="relu")(y))
    y = layers.Dense(10, "softmax")(layers.Dense(128, "relu")(layers.Flatten()(y)))
    return keras.Model(x, y), rng.standard_normal((8, 32, 32, 3), np.float32)


MODELS = {build.__name__: build for build in (masked_bilstm, stacked_gru, transformer_encoder, mobilenet_v2, small_cnn)}


def export(model, folder):
    spec = tf.TensorSpec(model.input_shape, model.inputs[0].dtype, "x")
    module = tf.Module()
    module.weights = [weight.value for weight in model.variables]
    serve = tf.function(lambda x: {"y": model(x, training=False)}, input_signature=[spec], autograph=False)
    tf.saved_model.save(module, folder, serve)


def in_graphops(folder, x, threads):
    """Return the function, and the arithmetic that one call of it does."""
    signature = graphops.load(folder, threads=threads).signatures["serving_default"]
    session, fed, fetched = signature.session, signature.inputs["x"], signature.outputs["y"]
    return session.make_callable(fetched, [fed]), session.profile(fetched, {fed: x}, runs=1).flops


def in_tensorflow(folder, threads):
    with tf.Graph().as_default():
        session = tensorflow_session(threads)
        signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
        return session.make_callable(signature.outputs["y"].name, [signature.inputs["x"].name])


def workloads(names, threads):
    for name in names:
        keras.utils.set_random_seed(0)
        model, x = MODELS[name](np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as folder:
            export(model, folder)
            ours, flops = in_graphops(folder, x, threads)
            functions = {"graphops": ours, "TensorFlow": in_tensorflow(folder, threads)}
            functions |= converted_peers(partial(model, training=False), x, threads)
            yield Workload(f"{name} {list(x.shape)}", x, functions, flops)


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="can be repeated; the default is all")
    options = parser.parse_args()
    tf.get_logger().setLevel("ERROR")
    tf.config.threading.set_intra_op_parallelism_threads(options.threads)  # The first use sizes the process's pool.
    tf.config.threading.set_inter_op_parallelism_threads(1)
    peak = fma_peak(options.threads, options.rounds)
    compare(workloads(options.model or MODELS, options.threads), options.rounds, peak)
    print(f"Threads: {options.threads}, with a peak of {peak / 1e9:.1f} GFLOP/s")
