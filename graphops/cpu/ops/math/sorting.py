"""ArgMax and ArgMin, top-k, and unique elements."""

from collections.abc import Callable
from math import prod

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.data_dependent import GroupEqual
from graphops.steps.binders.reductions import as_number
from graphops.steps.buffers import Buffer
from ops_registry import ops
from ops_registry.array.unique import Deduplication
from ops_registry.core import dtypes
from ops_registry.core.sizes import minimum
from ops_registry.math.sorting import ArgExtreme

_WORD = np.dtype(np.int64)


@binds(ArgExtreme)
def find_extremes(op: ArgExtreme, target: Target) -> Bind:
    worst = np.array(op.worst, as_number(op.input.dtype))
    beats, extreme = ("Greater", "Maximum") if isinstance(op, ops.ArgMax) else ("Less", "Minimum")
    kernel = load_kernel(
        target, "math.sorting.find_extremes", beats=beats, extreme=extreme, T=worst.dtype, R=op.output_type
    )

    def bind(tape: TapeWriter, input: Buffer, dimension: Buffer, out: Buffer) -> None:
        length, *inner = input.shape[dimension.integer("dimension") :]
        tape.call(
            kernel,
            out.count,
            length / 4,
            x=input,
            worst=tape.constant(worst),
            out=out,
            length=length,
            inner=prod(inner),
        )

    return bind


def _key_maker(dtype: dtypes.DType, target: Target) -> Callable[[TapeWriter, Buffer], Buffer]:
    """Return a function that maps a buffer to its sorting keys."""
    kernel = load_kernel(target, "math.sorting.make_keys", T=dtype, R=_WORD)

    def make_keys(tape: TapeWriter, x: Buffer) -> Buffer:
        keys = tape.allocate(_WORD, x.shape)
        tape.call(kernel, x.count, x=x, keys=keys)
        return keys

    return make_keys


@binds(ops.TopKV2)
def top_k(op: ops.TopKV2, target: Target) -> Bind:
    make_keys, kernel = _key_maker(op.input.dtype, target), load_kernel(target, "math.sorting.top_k", R=op.index_type)

    def bind(tape: TapeWriter, input: Buffer, _: Buffer, values: Buffer, indices: Buffer) -> None:
        if not values.count:
            return
        width, k = input.shape[-1], values.shape[-1]
        rows, capacity = input.count // width, minimum(2 * k, width)
        tape.call(
            kernel,
            rows,
            width + 4 * capacity * capacity.bit_length(),
            keys=make_keys(tape, input),
            x=input,
            values=values,
            indices=indices,
            scratch=tape.allocate(_WORD, (rows, 4, capacity)),
            width=width,
            k=k,
            capacity=capacity,
            itemsize=input.dtype.itemsize,
        )

    return bind


@lowers(Deduplication)
def group_first(op: Deduplication, target: Target) -> Replacement:
    if op.x.dtype == dtypes.string:
        return None
    groups, firsts, counts, group_count = GroupEqual(op.x, out_idx=op.out_idx)
    return [ops.GatherV2(op.x, firsts[:group_count], 0), groups, counts[:group_count]][: len(op.output_tensors)]


@binds(GroupEqual)
def group_equal(op: GroupEqual, target: Target) -> Bind:
    make_keys, kernel = _key_maker(op.x.dtype, target), load_kernel(target, "math.sorting.group_equal", R=op.out_idx)

    def bind(tape: TapeWriter, x: Buffer, groups: Buffer, firsts: Buffer, counts: Buffer, group_count: Buffer) -> None:
        slot_count = 1 << (3 * x.count // 2).bit_length()
        tape.call(
            kernel,
            1,
            10 * x.count,
            keys=make_keys(tape, x),
            length=x.count,
            floats=dtypes.is_in(x.dtype, dtypes.FLOATS),
            slots=tape.allocate(_WORD, (slot_count,)),
            slot_count=slot_count,
            groups=groups,
            firsts=firsts,
            counts=counts,
            group_count=group_count,
        )

    return bind
