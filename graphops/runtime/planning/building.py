"""Building a program: a step for each segment of a computation, with its loops and branches around them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeAlias

import numpy as np

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.control_flow import LoweredControlFlow, LoweredIf, LoweredLoop, replace_with_error
from graphops.internal_ops.sequence_blocks import SequenceBlock
from graphops.internal_ops.state import HasValue
from graphops.passes.invariants import split_first_iteration
from graphops.passes.pipeline import schedule
from graphops.passes.projections import split_blocks
from graphops.passes.staging import Placement, Places, side_by_side
from graphops.runtime.context import Planning
from graphops.runtime.execution.code import Result
from graphops.runtime.execution.program import Program
from graphops.runtime.planning.host_fallback import runners_for
from graphops.runtime.planning.lists import list_steps
from graphops.runtime.planning.registers import RegisterFile, RegisterScope
from graphops.runtime.planning.segments import PythonSegment, ValueQuery
from graphops.runtime.planning.tracing import TapeSegment
from graphops.steps.ir import (
    AssignStep,
    Fork,
    Host,
    IfStep,
    Instruction,
    LoopStep,
    Register,
    Run,
    Step,
    Steps,
    all_steps,
)
from ops_registry import GraphOpsError, Operation, Tensor, ops
from ops_registry.core import dtypes

_Blocks: TypeAlias = Mapping[SequenceBlock, Computation]
_BOOL, _NO_BOUNDS = np.dtype(np.bool_), np.zeros(2, np.int64)


def build_program(
    computation: Computation, planning: Planning, private: int = 0, fetched: int = 0, streams: Sequence[Tensor] = ()
) -> Program:
    """Return a computation's program. The first `private` outputs share memory with nothing else.

    But of those after the first `fetched`, a constant is not copied, and a variable without a value is no error.
    The random `streams` among its inputs are advanced in place.
    """
    registers, stages = RegisterFile(planning.device, computation.inputs), schedule(computation, planning.device)
    scope = RegisterScope(registers, computation.inputs, registers.inputs)
    traced = {op for places in stages for op, place in places.items() if place.is_traced}
    deliveries: list[tuple[bool, Register | None, bool]] = []
    for position, tensor in enumerate(computation.outputs):
        is_private = position < private and (position < fetched or not isinstance(tensor.op, ops.Const))
        is_computed = tensor.op in traced and tensor not in scope
        can_be_placed = planning.device is planning.device.host and not tensor.dtype.hasobject
        placed = registers.place(tensor.dtype) if can_be_placed and (is_computed or is_private) else None
        if placed and is_computed:
            scope[tensor] = placed
        deliveries.append((is_private, placed, fetched <= position < private))
    steps = _Builder(planning, scope).scheduled(stages, computation.outputs, {})
    outputs = zip(scope.of(computation.outputs), deliveries, strict=True)
    return registers.program(steps, [Result(register, *delivery) for register, delivery in outputs], scope.of(streams))


class _Builder:
    """Writes the steps of one computation. A subgraph reads what it has captured from the registers around it."""

    def __init__(self, planning: Planning, scope: RegisterScope) -> None:
        self._planning, self._scope, self._registers = planning, scope, scope.registers

    def scheduled(self, stages: Sequence[Places], results: Sequence[Tensor], blocks: _Blocks) -> Steps:
        """Return the steps of nodes that have been scheduled, given the work on each of their `blocks`."""
        groups, within_blocks, of = list(_groups(stages)), _nodes_within(blocks), self._scope.of
        steps: Steps = []
        for places, (inputs, outputs) in zip(groups, _edges(groups, results), strict=True):
            first = next(iter(places))
            if places[first] is Placement.PYTHON:
                segment = PythonSegment(list(places), inputs, outputs, runners_for(places, self._planning))
                steps.append(Host(segment, of(inputs), of(outputs)))
            elif places[first].is_traced:
                steps.append(Run(TapeSegment(places, inputs, outputs, self._planning), of(inputs), of(outputs)))
            elif isinstance(first, SequenceBlock):
                steps.append(self._block(first, blocks[first]))
            elif first not in within_blocks:
                steps += self._side_by_side([self._control(op, outputs) for op in places])
        return steps

    def _steps(self, computation: Computation, blocks: _Blocks) -> Steps:
        stages = schedule(computation, self._planning.device, _nodes_within(blocks))
        return self.scheduled(stages, computation.outputs, blocks)

    def _side_by_side(self, branches: list[Steps]) -> Steps:
        in_order = [step for branch in branches for step in branch]
        may_fork = len(branches) > 1 and self._planning.device.may_fork
        return [Fork(branches)] if may_fork and all(map(_may_run_beside_others, all_steps(in_order))) else in_order

    def _control(self, op: Operation, wanted: Sequence[Tensor]) -> Steps:
        inputs, outputs = self._scope.of(op.input_tensors), self._scope.of(op.output_tensors)
        match op:
            case LoweredLoop():
                return self._loop(op, inputs, outputs)
            case LoweredIf():
                branches = [self._subgraph(op, name, op.captured(name, inputs), outputs) for name in op.subgraphs]
                return [IfStep(op.conditions(inputs), branches, op, outputs)]
            case HasValue():
                return [Host(ValueQuery(op), inputs, outputs)]
        return list_steps(op, wanted, self._scope, self._planning)

    def _loop(self, op: LoweredLoop, inputs: Sequence[Register], carried: Sequence[Register]) -> Steps:
        """The carried values live in the registers of the loop's outputs."""
        start: Steps = [AssignStep(target, source) for target, source in zip(carried, inputs, strict=False)]
        flag, tested = self._registers.new(_BOOL), [carried[position] for position in op.changed_by_test]
        test = self._subgraph(op, "test", [*carried, *op.captured("test", inputs)], [flag, *tested])
        body = self._subgraph(op, "body", [*carried, *op.captured("body", inputs)], carried, start)
        return [*start, LoopStep(test, flag, body, op, carried)]

    def _subgraph(
        self,
        op: LoweredControlFlow,
        name: str,
        inputs: Sequence[Register],
        outputs: Sequence[Register],
        start: Steps | None = None,
    ) -> Steps:
        """Return the steps of a subgraph. That of a loop's body adds to `start` those that must precede the loop.

        One whose constants or kernels cannot be loaded fails only the runs that reach it.
        """
        subgraph, taken = op.subgraphs[name], set(inputs)

        def build() -> Steps:
            scope = RegisterScope(self._registers, subgraph.inputs, inputs)
            for tensor, register in zip(subgraph.outputs, outputs, strict=True):
                if register not in taken and not isinstance(tensor.op, ops.Const):  # It needs no assignment.
                    scope.setdefault(tensor, register)
            inner = _Builder(self._planning, scope)
            steps = inner._steps(subgraph, {}) if start is None else inner._body(subgraph, op.fixed_inputs(name), start)
            return steps + self._assign(outputs, scope.of(subgraph.outputs))

        try:
            return build()
        except GraphOpsError as error:
            replace_with_error(subgraph, op.origin, error)
        return build()

    def _body(self, body: Computation, fixed: Sequence[Tensor], start: Steps) -> Steps:
        """Loop-invariant work is done in the first iteration. What depends on nothing else but a SequenceBlock is done
        again only when the index has left that block.
        """
        (once, body), constant = split_first_iteration(body, fixed), self._registers.constant
        steps: Steps = []
        if once.outputs or once.effects:
            is_first = self._registers.new(_BOOL)
            start.append(AssignStep(is_first, constant(np.array(True))))
            first_steps = [*self._steps(once, {}), AssignStep(is_first, constant(np.array(False)))]
            steps.append(IfStep([is_first], [first_steps, []]))
        blocks = split_blocks(body, [*fixed, *once.outputs])
        start += [AssignStep(self._scope[block.bounds], constant(_NO_BOUNDS)) for block in blocks]
        return steps + self._steps(body, blocks)

    def _block(self, op: SequenceBlock, derived: Computation) -> LoopStep:
        is_outside = self._registers.new(_BOOL)
        inputs, outputs = self._scope.of([op.index, op.bounds]), [self._scope[op.offset], is_outside]
        locate = Instruction("registers.locate", [*inputs, *outputs], Host(None, inputs, outputs), integers=inputs)
        return LoopStep([locate], is_outside, self._steps(derived, {}))

    def _assign(self, targets: Sequence[Register], sources: Sequence[Register]) -> Steps:
        """Assign all at once: a source that is also a target is saved first."""
        changes = [(target, source) for target, source in zip(targets, sources, strict=True) if target != source]
        overwritten = {target for target, _ in changes}
        saved = {source: self._registers.new(source.dtype) for _, source in changes if source in overwritten}
        return [
            *(AssignStep(copy, source) for source, copy in saved.items()),
            *(AssignStep(target, saved.get(source, source)) for target, source in changes),
        ]


def _may_run_beside_others(step: Step) -> bool:
    """Python cannot, and neither can what makes strings, since a call has one string heap."""
    nodes = step.segment.operations if isinstance(step, Run) else ()
    return type(step) is not Host and all(t.dtype != dtypes.string for op in nodes for t in op.output_tensors)


def _groups(stages: Sequence[Places]) -> Iterator[Places]:
    """Yield the nodes of each step: a tape's, neighbours in Python, loops that are side by side, or any other one."""
    for places in stages:
        for is_control, run in groupby(places, lambda op: places[op] is Placement.CONTROL):  # noqa: B023
            for group in side_by_side(run) if is_control else [list(run)]:
                yield {op: places[op] for op in group}


def _edges(groups: Sequence[Places], results: Sequence[Tensor]) -> list[tuple[list[Tensor], list[Tensor]]]:
    """Return the inputs and the outputs of each group, which gives only what the later ones read."""
    wanted, edges = set(results), []
    for places in reversed(groups):
        read = dict.fromkeys(t for op in places for t in op.input_tensors if not isinstance(t.op, ops.Const))
        inputs = [tensor for tensor in read if tensor.op not in places]
        edges.append((inputs, [tensor for op in places for tensor in op.output_tensors if tensor in wanted]))
        wanted.update(inputs)
    return edges[::-1]


def _nodes_within(blocks: _Blocks) -> set[Operation]:
    return {op for derived in blocks.values() for op in derived.operations()}
