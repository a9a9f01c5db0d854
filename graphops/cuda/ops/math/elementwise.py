"""Elementwise ops and groups of them, whose kernels are made from a fusion IR."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from graphops.cuda.compiler.formulas import has_formula
from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import FULL_REALS, binds, on
from graphops.cuda.ops.math.folding import power_of_two
from graphops.cuda.ops.math.kernels.elementwise import ABREAST
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.fusion.groups import Fused, Group
from graphops.steps.binders.elementwise import ZERO_DIVISOR, equality_binder, single_op_binder
from graphops.steps.buffers import Buffer, View, layout_table
from graphops.steps.dispatch import Bind
from graphops.steps.iteration import arrange, operand_views
from ops_registry import Operation, ops
from ops_registry.core import Array, dtypes
from ops_registry.core.sizes import maximum, minimum
from ops_registry.math.division import Division
from ops_registry.math.elementwise import Elementwise
from ops_registry.math.logic import Equality
from ops_registry.nn.softmax import SoftmaxOp

_BLOCKS_PER_PROCESSOR = 8  # that keep one busy
_MOST_PASSES = 4  # of a team along its columns, where there is enough work for that to leave no processor idle


def _has_formula(op: Operation) -> bool:
    operands = tuple(dtypes.name_of(tensor.dtype) for tensor in op.input_tensors)
    return has_formula(op.type, operands, dtypes.name_of(op.as_tensor().dtype))


@binds(Fused, when=lambda op: True)
def fused(op: Fused, driver: Driver) -> Bind:
    return _group_binder(op.group, driver)


@binds(Elementwise, when=_has_formula)
@binds(SoftmaxOp, when=on(dtypes.FLOATS))
def elementwise(op: Operation, driver: Driver) -> Bind:
    return single_op_binder(op, lambda group: _group_binder(group, driver))


def _group_binder(group: Group, driver: Driver) -> Bind:
    kernel, fusion = driver.load("math.elementwise.fused_kernel", fusion=group.text), group.fusion

    def bind(tape: GpuWriter, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        shapes = tuple(buffer.shape for buffer in inputs)
        operands = [
            view._replace(buffer=inputs[source.input])
            for source, view in zip(group.sources, operand_views(group, shapes), strict=True)
        ]
        for call in arrange(group, shapes):
            domain = call.domain
            views = [
                view if used else _spare(tape, view.buffer) for view, used in zip(operands, call.readings, strict=True)
            ]
            for value, out, scratch in zip(fusion.results, outputs, call.scratch, strict=False):
                shape = (*domain[:-1], 1) if fusion.reduces and fusion.uniform[value] else domain
                views.append(out.view(shape) if scratch is None else _spare(tape, out))
            strides = [view.broadcast(domain).strides for view in views]
            walking = (_walk_rows if fusion.reduces else _walk_pieces)(driver, domain, strides)
            pointers = {f"pointer{number}": view for number, view in enumerate(views)}
            tape.call(kernel, walking.count * (1 << walking.team_bits), **walking._asdict(), **pointers)

    return bind


class _Walking(NamedTuple):
    """How a fused kernel's teams share the elements. `fused_kernel` explains the fields."""

    count: int  # type: ignore[assignment]
    team_bits: int
    width: int
    pieces: int
    span: int
    rank: int
    layout: list[int]


def _walk_rows(driver: Driver, domain: Sequence[int], strides: Sequence[Sequence[int]]) -> _Walking:
    """Give each row a team. Smaller teams spend less on their reductions, so they serve where rows are many."""
    *rows, width = domain
    team = _team_for(driver, width, ABREAST * _passes(driver, prod(domain)), driver.threads)
    rank, _, *axes = layout_table(rows, *(steps[:-1] for steps in strides))
    layout = [width, *(steps[-1] for steps in strides), *axes]
    return _Walking(prod(rows), (team - 1).bit_length(), width, 1, width, rank, layout)


def _walk_pieces(driver: Driver, domain: Sequence[int], strides: Sequence[Sequence[int]]) -> _Walking:
    """Join axes into rows that are as long as can be, and give each piece of one to a team within a warp."""
    rank, entry, *layout = layout_table(domain, *strides)
    width, rows = layout[0], prod(layout[entry::entry])
    team = _team_for(driver, width, ABREAST, driver.warp)
    span = team * ABREAST * _passes(driver, rows * width)
    pieces = -(-width // span)
    return _Walking(rows * pieces, (team - 1).bit_length(), width, pieces, span, rank - 1, layout)


def _passes(driver: Driver, elements: int) -> int:
    at_once = _BLOCKS_PER_PROCESSOR * driver.processors * driver.threads * ABREAST
    return minimum(elements // at_once + 1, _MOST_PASSES)


def _team_for(driver: Driver, width: int, each: int, most: int) -> int:
    """Return how many threads take `each` columns. Short rows get more: a quarter of a warp reads a whole sector."""
    return minimum(power_of_two(maximum(-(-width // each), minimum(width, driver.warp // 4))), most)


def _spare(tape: GpuWriter, like: Buffer) -> View:
    """Return one element, for an operand or a result that a call has no use for."""
    return tape.allocate(like.dtype, ()).view()


@binds(Equality, when=_has_formula)
def equality(op: Equality, driver: Driver) -> Bind:
    return equality_binder(op, elementwise(op, driver))


@binds(Division, when=_has_formula)
def division(op: Division, driver: Driver) -> Bind:
    apply = elementwise(op, driver)
    if not dtypes.is_in(op.y.dtype, dtypes.INTEGERS):
        return apply
    refuse = driver.load("math.checks.refuse", dtype=op.y.dtype, condition="IsZero")

    def bind(tape: GpuWriter, x: Buffer, y: Buffer, z: Buffer) -> None:
        """A check makes the host wait, so a constant is checked here."""
        if not (y.block.contents is not None and y.has_value and y.array.all()):
            count = z.count and y.count
            tape.call(refuse, count, ZERO_DIVISOR, count=count, x=y)
        apply(tape, x, y, z)

    return bind


@binds(ops.Assert, when=lambda op: True)
def assertion(op: ops.Assert, driver: Driver) -> Bind:
    refuse = driver.load("math.checks.refuse", dtype="uint8", condition="IsZero")

    def bind(tape: GpuWriter, condition: Buffer, data: tuple[Buffer, ...]) -> None:
        held = [buffer for buffer in data if buffer.block.contents is None or not buffer.has_value]

        def fault(view: Callable[[Buffer], Array]) -> str:
            return op.message([view(buffer) if buffer in held else buffer.array for buffer in data])

        if not (condition.has_value and condition.array.all()):
            tape.call(refuse, 1, fault, count=1, x=condition)
            tape.hold(*held)

    return bind


@binds(ops.Range, when=on(FULL_REALS))
def progression(op: ops.Range, driver: Driver) -> Bind:
    kernel = driver.load("math.elementwise.progression", dtype=op.start.dtype)

    def bind(tape: GpuWriter, start: Buffer, limit: Buffer, delta: Buffer, out: Buffer) -> None:
        tape.call(kernel, out.count, count=out.count, first=start, delta=delta, out=out)

    return bind
