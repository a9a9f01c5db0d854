"""What is folded into products and convolutions, and what must not be."""

import numpy as np
import pytest

from graphops import InvalidArgumentError, ops

ONES = [1, 1, 1, 1]


def normalized(x, weights, channels, **settings):
    scale, offset, mean, variance = (weights(channels) for _ in range(4))
    return ops.FusedBatchNormV3(x, scale, offset, mean, abs(variance), is_training=False, **settings).y


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("convolve", "channels"), [(ops.Conv2D, 2), (ops.DepthwiseConv2dNative, 6)])
def test_batch_norm_joins_the_filter_and_the_bias(fed, weights, simplified, convolve, channels, data_format):
    settings = {"data_format": data_format}
    y = convolve(fed(-2, 3, 3, 3), weights(2, 2, 3, 2), strides=ONES, padding="SAME", **settings)
    y = normalized(ops.BiasAdd(y, weights(channels), **settings), weights, channels, **settings)
    around = ["Transpose"] * (data_format == "NCHW")
    assert simplified(ops.Relu(y)) == [*around, convolve.type, "AddV2", "Relu", *around]


def test_a_scale_joins_volumes_and_transposed_convolutions(fed, weights, simplified):
    volumes = ops.Conv3D(fed(1, 3, 3, 3, 2), weights(2, 2, 2, 2, 3), strides=[1] * 5, padding="SAME")
    images = ops.Conv2DBackpropInput([1, 3, 3, 2], weights(2, 2, 2, 3), fed(1, 3, 3, 3), strides=ONES, padding="SAME")
    assert sorted(simplified([volumes * weights(3), images * weights(2)])) == ["Conv2DBackpropInput", "Conv3D"]


@pytest.mark.parametrize("transposed", [False, True])
def test_any_chain_of_scales_and_shifts_leaves_one_bias(fed, weights, simplified, transposed):
    w, scale = fed(3, 3), fed(3)
    y = ops.MatMul(fed(-2, 3), w, transpose_b=transposed)
    y = weights(1, 3) + 3 * ((ops.Add(y, weights(3)) - 0.5) / scale)
    assert simplified(y, invariant=[w, scale]) == ["MatMul", "UnlessFolded", "AddV2"]


def test_a_bias_and_an_activation_come_before_changes_of_shape(fed, weights, simplified):
    y = ops.Conv2D(ops.ExpandDims(fed(-2, -5, 3), 1), weights(1, 2, 3, 4), strides=ONES, padding="SAME")
    y = ops.Elu(ops.Squeeze(y, axis=[1]) * weights(4) + weights(4))
    assert simplified(y) == ["ExpandDims", "Conv2D", "AddV2", "Elu", "Squeeze"]


def test_what_is_fetched_or_read_twice_keeps_its_values(fed, weights, simplified):
    first, second = (fed(2, 3) @ weights(3, 3) + weights(3) for _ in range(2))
    assert simplified([first, first * 2, second * 2 + second]).count("Mul") == 2


def test_only_what_is_invariant_and_per_channel_is_folded(fed, weights, simplified):
    scaled = [fed(3, 3) @ weights(3, 3) * factor for factor in (weights(3, 1), weights(1, 1, 3), fed(3))]
    regrouped = ops.Reshape(fed(3, 3) @ weights(3, 4), [4, 3]) * weights(3)
    assert simplified([*scaled, regrouped, fed(3, 3) @ fed(3, 3) * 2]).count("Mul") == 5


def test_a_division_by_zero_still_gives_infinities(fed, weights, simplified):
    assert simplified(fed(3, 8) @ weights(8, 2) / np.float32([0, 1])) == ["MatMul", "RealDiv"]


def test_only_the_start_of_a_long_chain_is_folded(fed, weights, simplified):
    y = fed(3, 3) @ weights(3, 3)
    for _ in range(100):
        y = y * 1.01
    assert 0 < simplified(y).count("Mul") < 100


@pytest.mark.parametrize("convolve", [ops.Conv2D, ops.DepthwiseConv2dNative])
def test_a_border_of_zeros_becomes_explicit_padding(fed, weights, simplified, convolve):
    padded = ops.Pad(fed(-1, -5, -4, 2), [[0, 0], [0, 1], [2, 1], [0, 0]])
    assert simplified(convolve(padded, weights(3, 3, 2, 2), strides=[1, 2, 2, 1], padding="VALID")) == [convolve.type]


@pytest.mark.parametrize(
    ("outputs", "strides", "kind"), [(4, (2, 2), "DepthwiseConv2dNative"), (8, (1, 1), "Conv2D"), (4, (1, 2), "Conv2D")]
)
def test_groups_of_one_channel_are_depthwise(fed, weights, simplified, outputs, strides, kind):
    y = ops.Conv2D(fed(-2, 7, 7, 4), weights(3, 3, 1, outputs), strides=[1, *strides, 1], padding="SAME")
    assert simplified(y) == [kind]


def test_the_causal_padding_of_a_sequence_becomes_explicit(fed, weights, simplified):
    padded = ops.ExpandDims(ops.Pad(fed(-1, -5, 2), [[0, 0], [2, 0], [0, 0]]), -3)
    y = ops.Conv2D(padded, weights(1, 3, 2, 2), strides=ONES, padding="VALID")
    assert simplified(y) == ["ExpandDims", "Conv2D"]


@pytest.mark.parametrize(
    ("axis", "value", "padding"), [(0, 0, "VALID"), (3, 0, "VALID"), (1, 1, "VALID"), (1, 0, "SAME")]
)
def test_other_borders_stay(fed, weights, simplified, axis, value, padding):
    padded = ops.PadV2(fed(1, 4, 4, 2), [[int(axis == other)] * 2 for other in range(4)], np.float32(value))
    y = ops.Conv2D(padded, weights(2, 2, 2, 2), strides=ONES, padding=padding)
    assert simplified(y) == ["PadV2", "Conv2D"]


def by_blocks(x, block, margins, convolve):
    """Dilate as TensorFlow does, with paddings that follow from the real shape."""
    before, after = np.array(margins, np.int32).T
    spare = -(ops.Shape(x).output[1 : 1 + len(block)] + before + after) % block
    paddings = ops.Pack([before, after + spare], axis=1)
    return ops.BatchToSpaceND(
        convolve(ops.SpaceToBatchND(x, block, paddings)), block, ops.Pack([0 * before, spare], axis=1)
    )


@pytest.mark.parametrize("margins", [[[0, 0], [0, 0]], [[2, 2], [3, 0]]])
@pytest.mark.parametrize("op", [ops.Conv2D, ops.DepthwiseConv2dNative])
def test_blocks_become_a_dilation(fed, weights, simplified, op, margins):
    y = by_blocks(
        fed(-2, -9, -8, 2), [2, 3], margins, lambda x: op(x, weights(3, 2, 2, 2), strides=ONES, padding="VALID")
    )
    assert simplified(y * 2) == [op.type]


def test_blocks_of_a_sequence_become_a_dilation(fed, weights, simplified):
    def convolve(x):
        return ops.Squeeze(
            ops.Conv2D(ops.ExpandDims(x, -3), weights(1, 3, 2, 2), strides=ONES, padding="VALID"), axis=[-3]
        )

    assert simplified(by_blocks(fed(-2, -9, 2), [4], [[8, 0]], convolve)) == ["ExpandDims", "Conv2D", "Squeeze"]


def test_blocks_that_do_not_divide_the_input_are_still_refused(fed, feeds, weights, session):
    blocks = ops.SpaceToBatchND(fed(1, -5, -5, 1), [2, 2], [[0, 0], [0, 0]], name="blocks")
    y = ops.BatchToSpaceND(ops.Conv2D(blocks, weights(2, 2, 1, 1), strides=ONES, padding="VALID"), [2, 2], [[0, 0]] * 2)
    with pytest.raises(InvalidArgumentError, match="SpaceToBatchND node 'blocks'"):
        session.run(y, feeds)


@pytest.mark.parametrize(("kept", "types"), [([0, 1], ["BatchMatMulV2"]), ([1, 0], ["Reshape", "MatMul", "Reshape"])])
def test_tensordot_is_one_product_if_it_restores_the_axes(fed, weights, simplified, kept, types):
    x = fed(-2, -5, 3)
    leading = ops.GatherV2(ops.Shape(x), kept, 0)
    flat = ops.Reshape(ops.Transpose(x, [0, 1, 2]), [ops.Prod(leading, [0]), 3])
    assert simplified(ops.Reshape(flat @ weights(3, 4), ops.ConcatV2([leading, [4]], 0))) == types


def test_einsum_with_weights_is_a_product_and_a_bias(fed, weights, simplified):
    heads = ops.Einsum([fed(-2, -5, 3), weights(3, 2, 4)], equation="abc,cde->abde") + weights(2, 4)
    y = ops.Einsum([heads, weights(2, 4, 3)], equation="...cd,cde->...e") * weights(3)
    assert simplified(y) == ["BatchMatMulV2", "AddV2", "ReshapeLast", "ReshapeLast", "BatchMatMulV2"]


@pytest.mark.parametrize("equation", ["abc,cd->bad", "abc,dc->abd", "aac,cd->aad", "abc,cd->ab"])
def test_other_einsums_stay(fed, weights, simplified, equation):
    assert simplified(ops.Einsum([fed(3, 3, 3), weights(3, 3)], equation=equation)) == ["Einsum"]
