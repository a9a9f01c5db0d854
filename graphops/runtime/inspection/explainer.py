"""Building an Explanation from the segments of a plan and from the records of one run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.internal_ops.functional_control import FunctionalControlFlow
from graphops.internal_ops.shape_check import Check
from graphops.runtime.inspection import anatomy
from graphops.runtime.inspection.explanation import Explanation, Node, Segment
from graphops.runtime.inspection.profiler import planned_type
from graphops.runtime.inspection.recording import NodeRecord, Recording
from graphops.runtime.planning.plan import Plan
from graphops.runtime.planning.segments import Nodes, PythonSegment
from graphops.runtime.planning.tracing import TapeSegment

Region = TapeSegment
from graphops.runtime.state.values import State
from ops_registry import Operation
from ops_registry.core import Array, dtypes

_Functions = Mapping[str, Explanation | None]


def explain(recording: Recording, arrays: Sequence[Array], state: State) -> Explanation:
    """Run once, since only that shows the shapes that depend on data, and which functions are needed."""
    recording.run(arrays, state)
    return _Explainer(recording.records, recording.has_gpu).plan(recording.plan)


class _Explainer:
    def __init__(self, records: Sequence[NodeRecord], has_gpu: bool) -> None:
        self._has_gpu = has_gpu
        self._records: dict[Operation, list[NodeRecord]] = defaultdict(list)
        for record in records:
            self._records[record.op].append(record)
        self._functions: dict[Operation, _Functions] = {}

    def plan(self, plan: Plan) -> Explanation:
        for op, control in anatomy.controls(plan).items():
            plans = {name: anatomy.existing_plan(control, f) for name, f in anatomy.functions(control).items()}
            self._functions[op] = {name: self.plan(inner) if inner else None for name, inner in plans.items()}
        return self._phases(anatomy.phases(plan))

    def _phases(self, phases: Mapping[str, Sequence[Nodes]]) -> Explanation:
        in_order = [(phase, segment) for phase, segments in phases.items() for segment in segments]
        constants = {tensor: array for _, segment in in_order for tensor, array in segment.constants.items()}
        folded = dict.fromkeys(tensor.op.origin.name for tensor in constants if tensor.op.origin.type != "Const")
        explained = [self._segment(phase, segment) for phase, segment in in_order]
        if self._has_gpu:
            pairs = zip(explained, self._copies([segment for _, segment in in_order]), strict=True)
            explained = [replace(segment, beside_gpu=True, copied=copied) for segment, copied in pairs]
        return Explanation(explained, tuple(folded), sum(array.nbytes for array in constants.values()))

    def _copies(self, segments: Sequence[Nodes]) -> Iterator[tuple[str, ...]]:
        """Yield for each segment the nodes whose results come to it from the other side. Loops take either."""
        in_python: dict[Operation, bool] = {}
        for segment in segments:
            is_python = isinstance(segment, PythonSegment)
            working = [
                op
                for op in segment.operations
                if self._records[op] and not isinstance(op, FunctionalControlFlow | LoweredControlFlow)
            ]
            sources = (tensor.op for op in working for tensor in op.input_tensors)
            yield tuple(dict.fromkeys(op.origin.name for op in sources if in_python.get(op, is_python) != is_python))
            in_python |= dict.fromkeys(working, is_python)

    def _subgraph(self, subgraph: Region) -> Explanation | None:
        """Return None for a branch that was left off the tape, because it is known not to be taken."""
        is_left_out = anatomy.has_kernels(subgraph) and not any(self._records[op] for op in subgraph.operations)
        return None if is_left_out else self._phases({"subgraph": [subgraph]})

    def _segment(self, phase: str, segment: Nodes) -> Segment:
        for op, subgraphs in segment.subgraphs.items() if isinstance(segment, Region) else ():
            self._functions[op] = {name: self._subgraph(subgraph) for name, subgraph in subgraphs.items()}
        shape_determining = (
            [t for t in segment.inputs if t in segment.shape_determining] if isinstance(segment, TapeSegment) else []
        )
        operations = [op for op in segment.operations if not isinstance(op, Check)]
        return Segment(
            phase,
            isinstance(segment, PythonSegment),
            list(map(self._node, operations)),
            max((record.arena_bytes for op in operations for record in self._records[op]), default=0),
            tuple(dict.fromkeys(tensor.op.origin.name for tensor in shape_determining)),
        )

    def _node(self, op: Operation) -> Node:
        records, origin = self._records[op], op.origin
        in_python, is_view = any(record.in_python for record in records), all(record.is_view for record in records)
        return Node(
            name=origin.name,
            type=origin.type,
            absorbed=tuple(other.name for other in origin.absorbed),
            runs_as=planned_type(op),
            runs="binding" if not records else "Python" if in_python else "view" if is_view else "kernel",
            outputs=next((record.outputs for record in records if record.outputs), ""),
            reason=_why_in_python(op, self._has_gpu) if in_python else "",
            functions=self._functions.get(op, {}),
        )


def _why_in_python(op: Operation, has_gpu: bool) -> str:
    if isinstance(op, FunctionalControlFlow):
        return "its functions need Python, or have shapes that depend on data"
    if isinstance(op, LoweredControlFlow):
        return "a condition depends on data" if has_gpu else "its shapes differ between steps or between branches"
    kinds = {tensor.dtype for tensor in (*op.input_tensors, *op.output_tensors) if tensor.dtype.hasobject}
    if dtypes.string in kinds:
        return "it works on strings"
    if kinds:
        return "it works on a list, a table or another object"
    if has_gpu:
        return "it has no GPU kernel"
    return "it runs on NumPy, having no kernel" if op.built_in else "it has only a reference: see `kernel_for`"
