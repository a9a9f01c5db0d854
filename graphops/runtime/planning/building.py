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
from graphops.runtime.planning.lists import list_call
from graphops.runtime.planning.registers import RegisterFile
from graphops.runtime.planning.segments import PythonSegment, ValueQuery
from graphops.runtime.planning.tracing import TapeSegment
from graphops.steps.ir import Assign, Fork, Host, If, Instruction, Loop, Register, Run, Steps, all_steps
from ops_registry import GraphOpsError, Operation, Tensor, ops

_Scope: TypeAlias = dict[Tensor, Register]
_Blocks: TypeAlias = Mapping[SequenceBlock, Computation]
_BOOL, _BOUNDS, _NO_FLOW = np.dtype(np.bool_), np.zeros(2, np.int64), np.array(0, np.float32)


def build_program(computation: Computation, planning: Planning, private: int = 0, fetched: int = 0) -> Program:
    """Return a computation's program. The first `private` outputs share memory with nothing else.

    But a constant that is not among the first `fetched` is not copied.
    """
    registers = RegisterFile(planning.device, computation.inputs)
    scope = dict(zip(computation.inputs, registers.inputs, strict=True))
    builder, stages = _Builder(planning, registers), schedule(computation, planning.device)
    traced = {op for places in stages for op, place in places.items() if place.is_traced}
    is_private = [
        position < private and (position < fetched or not isinstance(tensor.op, ops.Const))
        for position, tensor in enumerate(computation.outputs)
    ]
    placed: list[Register | None] = []
    for tensor, is_copied in zip(computation.outputs, is_private, strict=True):
        is_computed = tensor.op in traced and tensor not in scope
        is_placed = (
            planning.device is planning.device.host and not tensor.dtype.hasobject and (is_computed or is_copied)
        )
        placed.append(register := registers.place(tensor.dtype) if is_placed else None)
        scope.update({tensor: register} if register and is_computed else {})
    steps = builder.scheduled(stages, computation.outputs, scope)
    return registers.program(steps, list(map(Result, builder.read(computation.outputs, scope), is_private, placed)))


class _Builder:
    """Each tensor gets a register of its own. A subgraph reads what it has captured from the registers around it."""

    def __init__(self, planning: Planning, registers: RegisterFile) -> None:
        self._planning, self._registers = planning, registers

    def read(self, tensors: Sequence[Tensor], scope: _Scope) -> list[Register]:
        for tensor in tensors:
            if tensor not in scope:
                assert isinstance(tensor.op, ops.Const)
                scope[tensor] = self._registers.constant_of(tensor.op)
        return [scope[tensor] for tensor in tensors]

    def _write(self, tensors: Sequence[Tensor], scope: _Scope) -> list[Register]:
        return [scope.get(tensor) or scope.setdefault(tensor, self._registers.new(tensor.dtype)) for tensor in tensors]

    def _steps(self, computation: Computation, scope: _Scope, blocks: _Blocks = {}) -> Steps:
        stages = schedule(computation, self._planning.device, _nodes_within(blocks))
        return self.scheduled(stages, computation.outputs, scope, blocks)

    def scheduled(
        self, stages: Sequence[Places], results: Sequence[Tensor], scope: _Scope, blocks: _Blocks = {}
    ) -> Steps:
        """Return the steps of a computation whose inputs are in `scope`, and add its results to that."""
        groups, within_blocks = list(_groups(stages)), _nodes_within(blocks)
        steps: Steps = []
        for places, (inputs, outputs) in zip(groups, _edges(groups, results), strict=True):
            first = next(iter(places))
            if places[first] is Placement.PYTHON:
                segment = PythonSegment(list(places), inputs, outputs, runners_for(places, self._planning))
                steps.append(Host(segment, self.read(inputs, scope), self._write(outputs, scope)))
            elif places[first].is_traced:
                traced = TapeSegment(places, inputs, outputs, self._planning)
                steps.append(Run(traced, self.read(inputs, scope), self._write(outputs, scope)))
            elif isinstance(first, SequenceBlock):
                steps.append(self._block(first, blocks[first], scope))
            elif first not in within_blocks:
                steps += self._side_by_side([self._control(op, scope) for op in places])
        return steps

    def _side_by_side(self, branches: list[Steps]) -> Steps:
        in_order = [step for branch in branches for step in branch]
        is_native = not any(isinstance(step, Host) for step in all_steps(in_order))
        return [Fork(branches)] if len(branches) > 1 and is_native and self._planning.device.may_fork else in_order

    def _control(self, op: Operation, scope: _Scope) -> Steps:
        inputs, outputs = self.read(op.input_tensors, scope), self._write(op.output_tensors, scope)
        if isinstance(op, LoweredLoop):
            return self._loop(op, inputs, outputs)
        if isinstance(op, LoweredIf):
            return self._branches(op, inputs, outputs)
        return [Host(ValueQuery(op), inputs, outputs)] if isinstance(op, HasValue) else self._on_list(op, scope)

    def _on_list(self, op: Operation, scope: _Scope) -> Steps:
        """A TensorArray's flow means nothing, so an op hands on the one that it is given, or else zero."""
        kernel, operands, settings = list_call(op)
        registers = [scope[x] if isinstance(x, Tensor) else self._registers.constant(x) for x in operands]
        ports, inputs = (
            dict(zip(op.input_names(), op.input_tensors, strict=True)),
            list(dict.fromkeys(op.input_tensors)),
        )
        flows = [tensor for tensor in op.output_tensors if not any(tensor is operand for operand in operands)]
        outputs = op.output_tensors[: len(op.output_tensors) - len(flows)]
        segment = PythonSegment([op], inputs, outputs, runners_for([op], self._planning))
        fallback = Host(segment, self.read(inputs, scope), self.read(outputs, scope))
        given = (scope[ports["flow_in"]] if "flow_in" in ports else self._registers.constant(_NO_FLOW) for _ in flows)
        integers = [
            scope[t] for name, t in ports.items() if t.dtype.kind == "i" and name not in ("item", "tensor", "value")
        ]
        return [
            Instruction(kernel, registers, fallback, settings, integers),
            *map(Assign, self.read(flows, scope), given),
        ]

    def _branches(self, op: LoweredIf, inputs: Sequence[Register], outputs: Sequence[Register]) -> Steps:
        *branches, steps = (self._subgraph(op, name, op.captured(name, inputs), outputs) for name in op.subgraphs)
        for flag, branch in reversed(list(zip(op.conditions(inputs), branches, strict=True))):
            steps = [If(flag, branch, steps, op, outputs)]
        return steps

    def _loop(self, op: LoweredLoop, inputs: Sequence[Register], carried: Sequence[Register]) -> Steps:
        """The carried values live in the registers of the loop's outputs."""
        start: Steps = [Assign(target, source) for target, source in zip(carried, inputs, strict=False)]
        flag, tested = self._registers.new(_BOOL), [carried[position] for position in op.changed_by_test]
        test = self._subgraph(op, "test", [*carried, *op.captured("test", inputs)], [flag, *tested])
        body = self._subgraph(op, "body", [*carried, *op.captured("body", inputs)], carried, start)
        return [*start, Loop(test, flag, body, op, carried)]

    def _subgraph(
        self,
        op: LoweredControlFlow,
        name: str,
        inputs: Sequence[Register],
        outputs: Sequence[Register],
        start: Steps | None = None,
    ) -> Steps:
        """A subgraph whose constants or kernels cannot be loaded fails only the runs that reach it."""

        def build() -> Steps:
            subgraph = op.subgraphs[name]
            scope = dict(zip(subgraph.inputs, inputs, strict=True))
            for tensor, register in zip(subgraph.outputs, outputs, strict=True):
                if register not in inputs and not isinstance(tensor.op, ops.Const):  # It needs no assignment.
                    scope.setdefault(tensor, register)
            steps = self._steps(subgraph, scope) if start is None else self._body(op, scope, start)
            return steps + self._assign(outputs, self.read(subgraph.outputs, scope))

        try:
            return build()
        except GraphOpsError as error:
            replace_with_error(op.subgraphs[name], op.origin, error)
        return build()

    def _body(self, op: LoweredControlFlow, scope: _Scope, start: Steps) -> Steps:
        """Return the steps of a loop's body, and add to `start` those that must precede the loop.

        Loop-invariant work is done in the first iteration. What depends on nothing else but a SequenceBlock is done
        again only when the index has left that block.
        """
        once, body = split_first_iteration(op.subgraphs["body"], op.fixed_inputs("body"))
        steps: Steps = []
        if once.outputs or once.effects:
            is_first, constant = self._registers.new(_BOOL), self._registers.constant
            start.append(Assign(is_first, constant(np.array(True))))
            steps.append(If(is_first, [*self._steps(once, scope), Assign(is_first, constant(np.array(False)))], []))
        blocks = split_blocks(body, [*op.fixed_inputs("body"), *once.outputs])
        start += [Assign(*self._write([block.bounds], scope), self._registers.constant(_BOUNDS)) for block in blocks]
        return [*steps, *self._steps(body, scope, blocks)]

    def _block(self, op: SequenceBlock, derived: Computation, scope: _Scope) -> Loop:
        is_outside = self._registers.new(_BOOL)
        inputs, outputs = self.read([op.index, op.bounds], scope), [*self._write([op.offset], scope), is_outside]
        locate = Instruction("registers.locate", [*inputs, *outputs], Host(None, inputs, outputs), integers=inputs)
        return Loop([locate], is_outside, self._steps(derived, scope))

    def _assign(self, targets: Sequence[Register], sources: Sequence[Register]) -> Steps:
        """Assign all at once: a source that is also a target is saved first."""
        changes = [(target, source) for target, source in zip(targets, sources, strict=True) if target != source]
        overwritten = {target for target, _ in changes}
        saved = {source: self._registers.new(source.dtype) for _, source in changes if source in overwritten}
        return [
            *(Assign(copy, source) for source, copy in saved.items()),
            *(Assign(target, saved.get(source, source)) for target, source in changes),
        ]


def _groups(stages: Sequence[Places]) -> Iterator[Places]:
    """Yield the nodes of each step: a tape's, neighbours in Python, and each other node, or loops that are side by side."""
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
