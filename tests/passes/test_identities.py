"""Arithmetic and movement that does nothing, or less than it says."""

import numpy as np
import pytest

from graphops import InvalidArgumentError, constant, ops, placeholder
from graphops.runtime.requests import Request
from graphops.testing import run_reference


def test_factors_of_one_and_double_negations_go(fed, simplified):
    assert simplified(ops.Tanh(ops.Neg(-(1 * fed(3) * 1 / 1)))) == ["Tanh"]


def test_a_one_that_broadcasts_or_is_divided_stays(fed, simplified):
    assert sorted(simplified([fed(3) * np.ones((1, 1), "f4"), 1 / fed(3)])) == ["Mul", "RealDiv"]


def test_an_operand_is_not_stretched_to_the_shape_of_another(fed, simplified):
    x = fed(-2, -3)
    masked = ops.SelectV2(fed(-2, 1, dtype="bool"), x, ops.ZerosLike(x))
    scaled = ops.BroadcastTo(fed(-2, 1), ops.Shape(x)) * x
    rows = ops.Fill([ops.Shape(x).output[0], 1], fed()) - x
    assert sorted(simplified([masked, scaled, rows])) == ["Mul", "SelectV2", "Sub"]


def test_an_operand_is_stretched_if_the_shape_of_the_result_may_need_it(fed, simplified):
    x, value = fed(-1, 3), fed()
    filled = [ops.Fill(sizes, value) + x for sizes in ([2, 3], [1, 1, 3], ops.Shape(fed(-2, 3)))]
    assert simplified([*filled, ops.TanhGrad(x, ops.Fill(ops.Shape(x), value))]).count("Fill") == 4


def test_an_operand_that_cannot_be_stretched_is_still_refused(session):
    x, y = placeholder("float32"), placeholder("float32")
    total = ops.BroadcastTo(y, ops.Shape(x), name="stretch") + x
    with pytest.raises(InvalidArgumentError, match="BroadcastTo node 'stretch'"):
        session.run(total, {x: np.ones((1, 3)), y: np.ones((2, 3))})


def test_a_mask_that_is_true_all_over_goes(fed, simplified):
    mask = fed(-2, 3, dtype="bool")
    assert simplified(ops.LogicalNot(ops.LogicalAnd(ops.OnesLike(mask), mask))) == ["LogicalNot"]


def test_a_negation_moves_to_an_invariant_factor(fed, simplified):
    assert simplified(-fed(3) * 2) == ["Mul"]


@pytest.mark.parametrize("power", [1, 2, 3, -1, 0.5, -0.5])
def test_small_powers_keep_their_special_values(fed, feeds, simplified, power):
    x = fed(7)
    feeds[x] = np.float32([2.5, -2.5, 0, -0.0, np.inf, -np.inf, np.nan])
    assert "Pow" not in simplified(x**power, like=x ** np.full(7, power, "f4"))  # NumPy takes roots for a scalar.


def test_transposes_cancel_across_elementwise_ops(fed, weights, simplified):
    x, y = (ops.Transpose(fed(-2, 3, 4), [2, 0, 1]) for _ in range(2))
    z = ops.Relu(x * weights(4, 1, 1) + weights(3)) - y
    assert simplified(ops.Transpose(z, [1, 2, 0])) == ["Mul", "AddV2", "Relu", "Sub"]


def test_transposes_that_differ_stay_before_their_op(fed, simplified):
    y = ops.Transpose(fed(2, 2, 2), [1, 0, 2]) + ops.Transpose(fed(2, 2, 2), [0, 2, 1])
    assert simplified(y) == ["Transpose", "Transpose", "AddV2"]


@pytest.mark.parametrize("flag", [False, True])
def test_products_take_transposes_in(fed, simplified, flag):
    matrices = ops.MatMul(ops.Transpose(fed(3, 3), [1, 0]), fed(3, 2), transpose_a=flag)
    stacks = ops.BatchMatMulV2(fed(2, 3, 3), ops.Transpose(fed(2, 3, 3), [0, 2, 1]), adj_y=flag)
    assert sorted(simplified([matrices, stacks])) == ["BatchMatMulV2", "MatMul"]


def test_movement_that_changes_nothing_goes(fed, simplified):
    x = fed(-2, 3)
    same = ops.Pad(ops.Reshape(x, [ops.Shape(x).output[0], 3]), [[0, 0], [0, 0]])
    there_and_back = ops.Reshape(ops.ExpandDims(fed(2, 3), 0), [2, 3])
    assert simplified(same + there_and_back) == ["AddV2"]


def test_nested_concatenations_along_one_axis_are_one(fed, simplified):
    inner = ops.ConcatV2([fed(-2, 1), ops.ConcatV2([fed(-2, 2), fed(-2, 3)], -1)], 1)
    assert simplified(ops.ConcatV2([inner, fed(1, 6)], 0)) == ["ConcatV2", "ConcatV2"]


def test_only_a_positive_zero_is_idle_and_only_when_subtracted(fed, simplified):
    assert sorted(simplified([fed(3) - 0.0, fed(3) - -0.0, fed(3) + 0.0])) == ["AddV2", "Sub"]


@pytest.mark.parametrize("keep", [1.0, 0.5])
@pytest.mark.parametrize(
    "mask", [lambda u, keep: ops.Floor(keep + u), lambda u, keep: ops.Cast(u >= 1 - keep, DstT="float32")]
)
def test_dropout_that_keeps_everything_reads_no_random_numbers(fed, feeds, session, mask, keep):
    x = ops.Tanh(fed(-2, 3)).y
    fractions = ops.RandomUniform(ops.Shape(x), dtype="float32") * (constant(1.0) - 0.0) + 0.0
    [segment] = session._plan(Request.of(session.graph, x / keep * mask(fractions, keep), feeds))[0].body.segments
    assert any(op.type == "UniformFloats" for op in segment.operations) == (keep < 1)


def test_an_einsum_that_is_a_plain_product_is_only_that(fed, feeds, session):
    y = ops.Einsum([fed(-2, 2, 3, 4), fed(-2, 2, 5, 4)], equation="bhqd,bhkd->bhqk")
    [segment] = session._plan(Request.of(session.graph, y, feeds))[0].body.segments
    assert not any("roupAxes" in op.type for op in segment.operations)
    np.testing.assert_allclose(session.run(y.output, feeds), run_reference(y, feeds)[0], rtol=1e-5, atol=1e-5)


def test_a_slice_goes_only_if_it_takes_everything_in_order(fed, simplified):
    x = fed(-3, 4)
    assert simplified(ops.Tanh(x[0:, ...][:, ::1])) == ["Tanh"]
    assert simplified([x[1:], x[::-1], x[None], x[:3], x[0]]) == ["StridedSlice"] * 5


def test_softmax_ignores_only_a_shift_that_is_below_its_rounding(fed, simplified):
    x = fed(3, 4)
    assert simplified(ops.Softmax(x + 1e-9)) == ["Softmax"]
    assert simplified(ops.Softmax(x + 1e-3)) == ["AddV2", "Softmax"]
