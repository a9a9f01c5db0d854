"""The iteration space of a fused kernel: how it walks tensors of given shapes."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, TypeAlias, cast

from graphops.internal_ops.fusion.groups import Group, group_shapes
from graphops.internal_ops.fusion.slices import StaticSlice
from graphops.steps.buffers import Buffer, View, layout_table, row_major_strides
from ops_registry.core.sizes import guard_if_equal, less, maximum, memoized, minimum

GRAIN = 512  # the elements in a unit of work
SHORT_ROW, ROWS_JOINED, MANY_ROWS = 64, 64, 512
"""Short rows are joined into long ones, if there are so many that it pays to repeat an operand that they share."""

_NS_PER_WEIGHT, _NS_PER_POINTER, _NS_PER_REDUCTION = 0.03, 0.1, 10

_Shape: TypeAlias = tuple[int, ...]
_NO_BUFFER = cast(Buffer, None)


class Reading(NamedTuple):
    """How a kernel reads an operand: from `start` in an input, or from a copy if `gathered` has a shape and strides."""

    input: int
    start: int
    gathered: tuple[_Shape, _Shape] | None = None


class KernelCall(NamedTuple):
    """One run of the kernel, for the results that have one shape.

    An operand that none of them depends on has no reading, and is given unwritten memory.
    Any other result has a shape for its scratch.
    """

    domain: _Shape
    readings: list[Reading | None]
    scratch: list[_Shape | None]
    axes: list[int]
    grain: int
    positions: int
    cost: float


def operand_views(group: Group, input_shapes: Sequence[_Shape]) -> list[View]:
    """Return where each operand lies in its input. The views have no buffer."""
    wholes = [View(_NO_BUFFER, shape, row_major_strides(shape)) for shape in input_shapes]
    views = []
    for source in group.sources:
        view = wholes[source.input]
        for window in source.windows:
            view = _sliced(view, window)
        views.append(view)
    return views


def _sliced(view: View, window: StaticSlice) -> View:
    part = view.indexed([slice(*entry) if isinstance(entry, tuple) else entry for entry in window.key])
    return part.broadcast(window.result_shape(view.shape)) if window.multiples else part


@memoized
def arrange(group: Group, input_shapes: tuple[_Shape, ...]) -> list[KernelCall]:
    """Return the kernel calls of a group. Nearly always all results have one shape, and so there is one call.

    Otherwise the larger come first: a result may overwrite an operand of its shape, which they may read.
    """
    views, (output_shapes, domains) = operand_views(group, input_shapes), group_shapes(group, input_shapes)
    domains = domains[: len(group.fusion.results)]
    nonempty: list[_Shape] = []
    for domain, shape in zip(domains, output_shapes, strict=False):
        if 0 not in shape and domain not in nonempty:
            nonempty.append(domain)
    largest_first = sorted(nonempty, key=lambda domain: (prod(domain), len(domain)), reverse=True)
    return [_call(group, views, domain or (1,), [other == domain for other in domains]) for domain in largest_first]


def _call(group: Group, views: list[View], domain: _Shape, wanted: list[bool]) -> KernelCall:
    fusion = group.fusion
    used = set().union(*(fusion.origins[value] for value, kept in zip(fusion.results, wanted, strict=True) if kept))
    last = len(domain) - 1
    walked = (axis for axis, size in enumerate(domain) if not guard_if_equal(size, 1))  # as in `layout_table`
    row_axis = last if fusion.reduces else max(walked, default=last)
    readings: list[Reading | None] = []
    strides: list[_Shape] = []
    for operand, (source, view) in enumerate(zip(group.sources, views, strict=True)):
        steps = view.broadcast(domain).strides if operand in used else _dense(domain, domain)
        known = fusion.operands[operand].step
        in_place = operand in used and (steps[row_axis] == 1 or (steps[row_axis] == 0 and known != 1))
        reading = Reading(source.input, view.start, None if in_place else (domain, steps))
        readings.append(reading if operand in used else None)
        strides.append(steps if in_place else _dense(domain, domain))
    stored = [(*domain[:-1], 1) if fusion.reduces and fusion.uniform[value] else domain for value in fusion.results]
    strides += [_dense(shape, domain) for shape in stored]
    scratch = [None if kept else shape for shape, kept in zip(stored, wanted, strict=True)]

    cost = fusion.weight * _NS_PER_WEIGHT + len(strides) * _NS_PER_POINTER
    if fusion.reduces:
        outer = layout_table(domain[:-1], *(steps[:-1] for steps in strides))[2:]
        span = max(domain[-1], 1)
        rows, row_cost = maximum(GRAIN // span, 1), span * cost + max(fusion.depths) * _NS_PER_REDUCTION
        axes = [domain[-1], *(steps[-1] for steps in strides), *outer]
        return KernelCall(domain, readings, scratch, axes, rows * span, prod(domain[:-1]) * span, rows * row_cost)
    rank, entry, *axes = layout_table(domain, *strides)
    if rank == 1:
        axes += [1] + [0] * len(strides)
    elif rank == 2 and less(axes[0], SHORT_ROW) * less(MANY_ROWS - 1, axes[entry]):
        readings, axes = _with_rows_joined(readings, axes)
    return KernelCall(domain, readings, scratch, axes, GRAIN, prod(domain), minimum(GRAIN, prod(domain)) * cost)


def _dense(shape: _Shape, domain: _Shape) -> _Shape:
    return View(_NO_BUFFER, shape, row_major_strides(shape)).broadcast(domain).strides


def _with_rows_joined(readings: list[Reading | None], axes: list[int]) -> tuple[list[Reading | None], list[int]]:
    """Join rows, if each pointer runs on through them, stands still, or reads the same row again."""
    (width, *steps), (rows, *strides) = axes[: len(axes) // 2], axes[len(axes) // 2 :]
    if any(stride not in (0, step * width) for step, stride in zip(steps, strides, strict=True)):
        return readings, axes
    joined = list(readings)
    for operand, reading in enumerate(readings):
        if reading and steps[operand] and not strides[operand]:
            joined[operand] = reading._replace(gathered=((ROWS_JOINED, width), (0, 1)))
    return joined, [ROWS_JOINED * width, *steps, -(-rows // ROWS_JOINED), *(ROWS_JOINED * stride for stride in strides)]
