"""Algebraic simplification: peephole rules that leave less to compute, on any device.

A rule is a function of one root node and a Context, which returns what replaces the root, or None. The architecture
page says what a rewrite may change.
"""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any, TypeAlias

from graphops.internal_ops.computation import Computation, Replacement
from graphops.internal_ops.shape_check import Check
from graphops.passes.simplify import (
    arithmetic,
    attention,
    channels_last,
    convolutions,
    dropout,
    layers,
    products,
    slices,
    sorting,
    tables,
    transposes,
    unbroadcasting,
    views,
)
from graphops.passes.simplify.context import Context
from ops_registry import Operation, Tensor, ops
from ops_registry.array.shaping import Reshaping
from ops_registry.core.operation import as_tensors
from ops_registry.linalg.matmul import MatrixProduct
from ops_registry.math.elementwise import Elementwise
from ops_registry.nn.convolution import Convolution
from ops_registry.nn.pooling import Pool
from ops_registry.state.tables import TableFind

_Rule: TypeAlias = Callable[[Any, Context], Replacement]

_MAX_PASSES = 4  # A pass does not visit the nodes that it builds.
_RULES: list[tuple[_Rule, list[type[Operation]]]] = [
    (arithmetic.drop_factor_of_one, [ops.Mul, ops.RealDiv]),
    (arithmetic.drop_true_conjunct, [ops.LogicalAnd]),
    (arithmetic.drop_zero_subtrahend, [ops.Sub]),
    (arithmetic.drop_double_negation, [ops.Neg]),
    (arithmetic.move_negation_to_factor, [ops.Mul]),
    (arithmetic.expand_small_power, [ops.Pow]),
    (arithmetic.drop_true_mask, [ops.SelectV2]),
    (arithmetic.drop_idle_broadcast, [Elementwise]),
    (arithmetic.drop_tiny_shift, [ops.Softmax]),
    (dropout.drop_idle_dropout, [ops.Mul]),
    (channels_last.move_channels_last, [Convolution, Pool]),
    (channels_last.sink_through_padding, [ops.PadV2]),
    (channels_last.raise_through_padding, [ops.Transpose]),
    (channels_last.sink_through_concatenation, [ops.ConcatV2]),
    (channels_last.sink_through_reduction, [ops.Max, ops.Mean, ops.Sum]),
    (convolutions.respell_depthwise, [ops.Conv2D]),
    (convolutions.absorb_padding, [ops.Conv2D, ops.DepthwiseConv2dNative]),
    (convolutions.absorb_blocks, [ops.BatchToSpaceND]),
    (attention.join_attention, [MatrixProduct, ops.Einsum]),
    (attention.transpose_in_attention, [ops.Transpose]),
    (products.multiply_unflattened, [ops.Reshape]),
    (products.contract_last_axes, [ops.Einsum]),
    (products.drop_batch_of_one, [ops.BatchMatMulV2]),
    (slices.slice_concatenation, [ops.StridedSlice]),
    (slices.update_concatenation_prefix, [ops.XlaDynamicUpdateSlice]),
    (slices.restack, [ops.Pack]),
    (sorting.sort_for_top, [ops.TopKV2]),
    (tables.index_invariant_table, [TableFind]),
    (transposes.compose_transposes, [ops.Transpose]),
    (transposes.sink_transposes, [Elementwise]),
    (transposes.check_untransposed, [Check]),
    (transposes.transpose_in_product, [MatrixProduct]),
    (unbroadcasting.settle_summed_axes, [ops.Reshape]),
    (views.drop_idle_reshape, [ops.Reshape]),
    (views.join_reshapes, [Reshaping]),
    (views.drop_whole_slice, [ops.StridedSlice]),
    (views.drop_empty_border, [ops.PadV2]),
    (views.flatten_concatenations, [ops.ConcatV2]),
    (views.drop_settled_check, [Check]),
    (arithmetic.respell_addition, [ops.Add]),
]


def simplify(computation: Computation, invariant: Collection[Tensor], attends_in_place: bool = False) -> None:
    """Rewrite an expanded computation. What depends only on constants and `invariant` inputs costs a run nothing."""
    _apply_rules_repeatedly(computation, invariant, attends_in_place)
    if layers.fold_layers(computation, invariant):
        _apply_rules_repeatedly(computation, invariant, attends_in_place)


def _apply_rules_repeatedly(computation: Computation, invariant: Collection[Tensor], attends_in_place: bool) -> None:
    for _ in range(_MAX_PASSES):
        if not _apply_rules(computation, invariant, attends_in_place):
            return


def _apply_rules(computation: Computation, invariant: Collection[Tensor], attends_in_place: bool) -> bool:
    """Give each node to the first rule that takes it, and return whether any did."""
    operations = computation.operations()
    context = Context(computation, operations, invariant, attends_in_place)

    def first_rule(op: Operation) -> Replacement:
        op_class: type = type(op)
        for rule in _rules_for(op_class) if op.built_in else ():
            if (replacement := rule(op, context)) is not None:
                context.replace(op, as_tensors(replacement))
                return replacement
        return None

    return computation.rewrite(first_rule, operations)


@cache
def _rules_for(op_class: type) -> list[_Rule]:
    return [rule for rule, roots in _RULES if issubclass(op_class, tuple(roots))]
