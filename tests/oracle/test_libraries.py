"""The graphs that `tf.linalg`, `tf.image` and `tf.nn` build run here, and give their answers."""

import numpy as np
import pytest

import graphops
from graphops.testing.comparison import compare

pytestmark = pytest.mark.oracle

METHODS = ["area", "bicubic", "bilinear", "gaussian", "lanczos3", "lanczos5", "mitchellcubic", "nearest"]
ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]


def both_results(tf, tmp_path, build, value):
    """Return pairs of our result and TensorFlow's."""
    with tf.Graph().as_default() as theirs, tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(value.dtype, value.shape, "x")
        fetches = [tensor.name for tensor in tf.nest.flatten(build(x))]
        expected = session.run(fetches, {x: value})
    (path := tmp_path / "graph.pb").write_bytes(theirs.as_graph_def().SerializeToString())
    return zip(graphops.Session(graphops.read_graph(path)).run(fetches, {"x:0": value}), expected, strict=True)


def check(tf, tmp_path, build, value):
    for number, (ours, expected) in enumerate(both_results(tf, tmp_path, build, value)):
        compare(f"result {number}", np.asarray(ours), np.asarray(expected), "TensorFlow")


def test_linear_algebra(tf, tmp_path, rng):
    def build(a):
        la, gram = tf.linalg, a @ tf.linalg.adjoint(a)
        return [
            [la.expm(a), la.pinv(a[:, :3]), la.matrix_rank(a), la.trace(a), la.logdet(gram), la.eigvalsh(gram)],
            [la.lstsq(a[:, :3], a[:, 1:], 0.1), la.lu_solve(*la.lu(a), gram), la.lu_matrix_inverse(*la.lu(a))],
            [la.cholesky_solve(la.cholesky(gram), a), tf.norm(a, 2, (-2, -1)), la.tridiagonal_solve(a, gram, "matrix")],
            [la.set_diag(a, a[:, :3], k=(-1, 1), align=align) for align in ALIGNMENTS],
            tf.raw_ops.MatrixSetDiagV2(input=a, diagonal=a[:, :2, :3], k=[1, 2]),
        ]

    check(tf, tmp_path, build, rng.normal(0, 0.3, (2, 4, 4)) + 2 * np.eye(4))


def test_images(tf, tmp_path, rng):
    def build(x):
        image, nn, window = tf.image, tf.nn, {"strides": [1] * 4, "padding": "SAME", "data_format": "NHWC"}
        return [
            [image.resize(x, [5, 17], method, antialias=smooth) for method in METHODS for smooth in (False, True)],
            [image.rgb_to_yuv(x), image.sobel_edges(x), image.per_image_standardization(x), image.total_variation(x)],
            [image.ssim(x, image.adjust_hue(x, 0.2), 1, filter_size=3), image.resize_with_pad(x, 7, 7)],
            [nn.erosion2d(x, x[0, :2, :3], dilations=[1, 2, 1, 1], **window), nn.max_pool_with_argmax(x, 3, 2, "SAME")],
        ]

    check(tf, tmp_path, build, rng.random((2, 12, 9, 3), np.float32))


def test_area_and_bicubic_resizing_give_the_same_bits(tf, tmp_path, rng):
    def build(x):
        resize = tf.compat.v1.image
        return [
            [
                resize.resize_area(x, size, corners),
                resize.resize_bicubic(x, size, corners, half_pixel_centers=not corners),
            ]
            for size in ([9, 9], [3, 40], [1, 2])
            for corners in (False, True)
        ]

    for ours, expected in both_results(tf, tmp_path, build, rng.random((2, 13, 7, 2))):
        np.testing.assert_array_equal(ours, expected)
