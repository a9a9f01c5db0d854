"""Reductions, the positions of extremes, and the loss that is built on a softmax."""

from math import prod

import numpy as np

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import FULL_REALS, binds, lowers, on
from graphops.cuda.ops.math.folding import Folder, choose_team
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.computation import Replacement
from graphops.passes.half_precision import in_single_precision, widen_halves
from graphops.steps.binders.reductions import FORMULAS, as_number, reduced_axes
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from ops_registry import Operation, Tensor, ops
from ops_registry.core import dtypes
from ops_registry.core.sizes import guard_if_equal
from ops_registry.math.reductions import Reduction
from ops_registry.math.sorting import ArgExtreme

_REDUCTIONS = ops.All, ops.Any, ops.Max, ops.Mean, ops.Min, ops.Prod, ops.Sum

lowers(*_REDUCTIONS, ArgExtreme)(widen_halves)


@lowers(ops.Mean)
def widen_terms(op: ops.Mean, driver: Driver) -> Replacement:
    if (dtype := op.input.dtype).kind not in "iu" or dtype.itemsize == 8:
        return widen_halves(op, driver)
    return ops.Cast(ops.Mean(ops.Cast(op.input, DstT=np.int64), op.axis, keep_dims=op.keep_dims), DstT=dtype)


@binds(*_REDUCTIONS, when=on(FULL_REALS | dtypes.BOOL))
def reduce(op: Reduction, driver: Driver) -> Bind:
    folder = Folder(driver, as_number(op.input.dtype), FORMULAS[op.ufunc], op.identity, isinstance(op, ops.Mean))

    def bind(tape: GpuWriter, input: Buffer, axis: Buffer, out: Buffer) -> None:
        reduced = sorted(reduced_axes(input.rank, axis))
        terms = input.view().transposed([*(a for a in range(input.rank) if a not in reduced), *reduced])
        if all(guard_if_equal(input.shape[a], 1) for a in reduced):  # As in the gradient of what was not broadcast.
            tape.assign(out, input.view())
        else:
            folder.fold(tape, terms, out.view(terms.shape[: input.rank - len(reduced)]))

    return bind


@binds(ArgExtreme, when=on(FULL_REALS | dtypes.BOOL))
def find_extremes(op: ArgExtreme, driver: Driver) -> Bind:
    worst = np.array(op.worst, as_number(op.input.dtype))
    comparison, formula = ("Greater", "Maximum") if isinstance(op, ops.ArgMax) else ("Less", "Minimum")
    options = {"dtype": worst.dtype, "index": op.output_type, "comparison": comparison, "formula": formula}
    kernel = driver.load("math.reductions.find_extremes", **options)

    def bind(tape: GpuWriter, input: Buffer, dimension: Buffer, out: Buffer) -> None:
        length, *rest = input.shape[dimension.integer("dimension") :]
        if count := out.count:
            team, spacing = choose_team(driver, count, length, prod(rest) == 1)
            sizes = {"count": count, "length": length, "inner": prod(rest), "team": team, "spacing": spacing}
            tape.call(kernel, count * team, x=input, out=out, worst=worst.item(), **sizes)

    return bind


@lowers(ops.SparseSoftmaxCrossEntropyWithLogits)
def as_selected_logs(op: ops.SparseSoftmaxCrossEntropyWithLogits, driver: Driver) -> Replacement:
    """Pick each label's log by a mask, which fuses. The gather checks the labels, even if only the gradient is used."""

    def build(features: Tensor, labels: Tensor) -> Operation:
        logs, classes = ops.LogSoftmax(features).logsoftmax, ops.Range(0, ops.Shape(features).output[1], 1)
        is_chosen = ops.Equal(ops.ExpandDims(ops.GatherV2(classes, labels, 0), 1), classes)
        losses = ops.Sum(ops.SelectV2(is_chosen, -logs, 0), 1)
        return ops.IdentityN([losses, ops.Exp(logs) - ops.Cast(is_chosen, DstT=features.dtype)])

    return in_single_precision(op, build)
