"""Building an Explanation from the steps of a plan and from the records of one run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from math import prod
from typing import NamedTuple

from graphops.cpu.tape.stopwatch import CALLS
from graphops.internal_ops.control_flow import LoweredControlFlow, LoweredLoop
from graphops.internal_ops.quantized import Quantized, QuantizeWeights
from graphops.internal_ops.shape_check import Check
from graphops.internal_ops.state import HasValue
from graphops.runtime.inspection.explanation import Explanation, Node, Segment
from graphops.runtime.inspection.pinning import free_and_pinned
from graphops.runtime.inspection.recording import NodeRecord, Recording
from graphops.runtime.inspection.text import printable
from graphops.runtime.planning.segments import Nodes
from graphops.runtime.state.values import State
from graphops.steps.ir import Host, IfStep, Instruction, Launch, LoopStep, Run, Step, Steps, bodies_of
from graphops.steps.printing import indented, program_lines, trace_lines
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array, dtypes
from ops_registry.core.sizes import hint_of


class _Part(NamedTuple):
    """The nodes of a segment's `step`, or else neighbours that are steps of the program itself."""

    phase: str
    operations: Sequence[Operation]
    step: Run | Host | None


def explain(recording: Recording, arrays: Sequence[Array], state: State) -> Explanation:
    """Run once, since only that shows the shapes that depend on data, and which branches are taken."""
    recording.run(arrays, state)
    explainer = _Explainer(recording.records, recording.has_gpu)
    text = (
        line
        for phase, steps in recording.steps.items()
        for line in (f"{phase}:", *indented(program_lines(steps, explainer.details)))
    )
    return replace(explainer.phases(recording.steps), steps="\n".join(map(printable, text)))


class _Explainer:
    def __init__(self, records: Sequence[NodeRecord], has_gpu: bool) -> None:
        self._has_gpu = has_gpu
        self._records: dict[Operation, list[NodeRecord]] = defaultdict(list)
        for record in records:
            self._records[record.op].append(record)
        self._functions: dict[Operation, Mapping[str, Explanation | None]] = {}
        self._outer: dict[Tensor, Tensor] = {}  # what each input of a subgraph stands for

    def phases(self, phases: Mapping[str, Steps]) -> Explanation:
        parts = [part for phase, steps in phases.items() for part in self._parts(phase, steps)]
        read = (tensor for part in parts for op in part.operations for tensor in op.input_tensors)
        constants = dict.fromkeys(tensor for tensor in read if isinstance(tensor.op, ops.Const))
        folded = dict.fromkeys(tensor.op.origin.name for tensor in constants if tensor.op.origin.type != "Const")
        segments = list(map(self._segment, parts))
        if self._has_gpu:
            pairs = zip(segments, self._copies(parts), strict=True)
            segments = [replace(segment, beside_gpu=True, copied=copied) for segment, copied in pairs]
        nbytes = sum(prod(tensor.spec.concrete_shape) * tensor.dtype.itemsize for tensor in constants)
        return Explanation(segments, tuple(folded), nbytes)

    def details(self, step: Run | Host) -> Iterator[str]:
        """Yield why each node of a segment is in Python, or else the text of each of its traces."""
        if isinstance(step, Host):
            yield from (f"{op.origin.name}: {_why_in_python(op, self._has_gpu)}" for op in step.segment.operations)
            return
        for number, tape in enumerate(tapes := step.segment.tapes, 1):
            lines = trace_lines(tape.trace)
            yield from (f"variant {number}:", *indented(lines)) if len(tapes) > 1 else lines
        yield from () if tapes else ["did not run"]

    def _parts(self, phase: str, steps: Steps) -> Iterator[_Part]:
        for is_segment, group in groupby(_node_steps(steps), lambda step: isinstance(step, Run | Host)):
            if is_segment:
                yield from (_Part(phase, s.segment.operations, s) for s in group if isinstance(s, Run | Host))
                continue
            for step in (neighbours := list(group)):
                if isinstance(step, LoopStep | IfStep):
                    self._outer.update(_outer_tensors(step.node))
                    subgraphs = zip(step.node.subgraphs, bodies_of(step), strict=True)
                    self._functions[step.node] = {name: self._subgraph(inner) for name, inner in subgraphs}
            yield _Part(phase, list(map(_node_of, neighbours)), None)

    def _subgraph(self, steps: Steps) -> Explanation | None:
        """Return None if the run has not come here."""
        first = next(_node_steps(steps), None)
        if isinstance(first, Run):
            has_run = bool(first.segment.tapes)
        else:
            has_run = first is None or any(record.account[CALLS] for record in self._records[_node_of(first)])
        return self.phases({"subgraph": steps}) if has_run else None

    def _copies(self, parts: Sequence[_Part]) -> Iterator[tuple[str, ...]]:
        """Yield for each part the nodes whose results come to it from the other side. Loops take either."""
        in_python: dict[Operation, bool] = {}
        for _, operations, step in parts:
            is_python, working = isinstance(step, Host), [op for op in operations if step and self._records[op]]
            sources = (tensor.op for op in working for tensor in op.input_tensors)
            yield tuple(dict.fromkeys(op.origin.name for op in sources if in_python.get(op, is_python) != is_python))
            in_python |= dict.fromkeys(working, is_python)

    def _segment(self, part: _Part) -> Segment:
        phase, operations, step = part
        nodes = [self._node(op, step) for op in operations if not isinstance(op, Check)]
        if not isinstance(step, Run):
            return Segment(phase, isinstance(step, Host), nodes)
        traced = step.segment
        free, pinned = free_and_pinned(traced, list(map(self._name, traced.inputs)))
        return Segment(
            phase,
            False,
            nodes,
            arena_bytes=max((hint_of(tape.trace.arena_bytes) for tape in traced.tapes), default=0),
            shaped_by=tuple(dict.fromkeys(self._name(t) for t in traced.inputs if t in traced.shape_determining)),
            traces=len(traced.tapes),
            free=free,
            pinned=pinned,
        )

    def _name(self, tensor: Tensor) -> str:
        while tensor in self._outer:
            tensor = self._outer[tensor]
        return tensor.op.origin.name + f":{tensor.index}" * bool(tensor.index)

    def _node(self, op: Operation, step: Run | Host | None) -> Node:
        records, origin = self._records[op], op.origin
        in_python, is_view = any(record.in_python for record in records), all(record.is_view for record in records)
        reason = _why_in_python(op, self._has_gpu) if step else "its instruction has left a rare case to Python"
        return Node(
            name=origin.name,
            type=origin.type,
            absorbed=tuple(other.name for other in origin.absorbed),
            runs_as=op.type,
            runs="binding" if not records else "Python" if in_python else "view" if is_view else "kernel",
            outputs=records[0].outputs if records else "",
            reason=reason if in_python else "",
            functions=self._functions.get(op, {}),
            precision=_precision_of(op, step),
        )


def _precision_of(op: Operation, step: Run | Host | None) -> str:
    """The CPU rounds in nodes of their own. On a GPU, a node's sizes decide whether it goes to a library that does."""
    if isinstance(op, Quantized):
        return "" if isinstance(op, QuantizeWeights) else op.precision
    steps = (each for tape in step.segment.tapes for each in tape.trace.steps) if isinstance(step, Run) else ()
    kernels = (each.kernel for each in steps if isinstance(each, Launch) and each.origin is op.origin)
    return max((getattr(kernel, "precision", "") for kernel in kernels), default="")


def _node_steps(steps: Steps) -> Iterator[Step]:
    """Yield the steps that stand for nodes, but not those in the nodes' subgraphs."""
    for step in steps:
        match step:
            case Run() | Host() | Instruction(fallback=Host(segment=Nodes())):
                yield step
            case LoopStep() | IfStep() if step.node is not None:
                yield step
            case _:
                for body in bodies_of(step):
                    yield from _node_steps(body)


def _node_of(step: Step) -> Operation:
    """Return the first node that a step stands for."""
    step = step.fallback if isinstance(step, Instruction) else step
    assert isinstance(step, Run | Host | LoopStep | IfStep)
    node: Operation = step.node if isinstance(step, LoopStep | IfStep) else step.segment.operations[0]
    return node


def _outer_tensors(op: LoweredControlFlow) -> Iterator[tuple[Tensor, Tensor]]:
    """Pair the inputs of each subgraph with what it has captured, and those that a loop carries with its outputs."""
    for name, subgraph in op.subgraphs.items():
        carried = op.output_tensors if isinstance(op, LoweredLoop) else ()
        yield from zip(subgraph.inputs, [*carried, *op.captured(name, op.input_tensors)], strict=True)


def _why_in_python(op: Operation, has_gpu: bool) -> str:
    kinds = {tensor.dtype for tensor in (*op.input_tensors, *op.output_tensors) if tensor.dtype.hasobject}
    if isinstance(op, HasValue):
        return "it asks whether a variable has a value"
    if kinds == {dtypes.string}:
        return "it works on strings"
    if kinds:
        return "it works on a list, a table or another object"
    if has_gpu:
        return "it has no GPU kernel"
    return "it runs on NumPy, having no kernel" if op.built_in else "it has only a reference: see `kernel_for`"
