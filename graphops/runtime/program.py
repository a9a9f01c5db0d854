"""A Program: a computation cut into segments, ready to run on arrays."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from graphops.cpu.device import Cpu
from graphops.cpu.tape import Tape
from graphops.rewrite.computation import Computation
from graphops.runtime.bounded import BoundedCache
from graphops.runtime.segments import PythonSegment, Segment, TapeSegment, constant_value
from graphops.runtime.staging import Where, assign_places, assign_stages
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array


class Program:
    """`run` takes a row-major array for each input, and returns a new array for each output."""

    def __init__(self, computation: Computation, device: Cpu, tapes: BoundedCache[Tape]) -> None:
        self._inputs, self._outputs = computation.inputs, computation.outputs
        self._constants = {t: constant_value(t.op) for t in self._outputs if isinstance(t.op, ops.Const)}
        groups = _groups(computation, device)
        self.segments: list[Segment] = []
        plain = not self._constants and not any(tensor.dtype.hasobject for tensor in self._outputs)
        if plain and len(groups) == 1 and Where.PYTHON not in groups[0].values():
            self.segments = [TapeSegment(groups[0], self._inputs, self._outputs, device, tapes)]
            self.run = self.segments[0].run
            return

        wanted = set(self._outputs)
        self._last_uses: list[list[Tensor]] = []
        for places in reversed(groups):
            made = [tensor for op in places for tensor in op.output_tensors]
            read = dict.fromkeys(t for op in places for t in op.input_tensors if not isinstance(t.op, ops.Const))
            inputs, outputs = [t for t in read if t.op not in places], [t for t in made if t in wanted]
            if Where.PYTHON in places.values():
                self.segments.insert(0, PythonSegment(list(places), inputs, outputs))
            else:
                self.segments.insert(0, TapeSegment(places, inputs, outputs, device, tapes))
            self._last_uses.insert(0, [tensor for tensor in inputs if tensor not in wanted])
            wanted.update(inputs)
        self.run = self._run_segments

    def _run_segments(self, arrays: Sequence[Array], deadline: float | None) -> list[Array]:
        values = self._constants | dict(zip(self._inputs, arrays, strict=True))
        taken = set(values)
        for segment, finished in zip(self.segments, self._last_uses, strict=True):
            results = segment.run([values[tensor] for tensor in segment.inputs], deadline)
            values.update(zip(segment.outputs, results, strict=True))
            for tensor in finished:
                del values[tensor]
        results = []
        for tensor in self._outputs:
            results.append(values[tensor].copy() if tensor in taken else values[tensor])
            taken.add(tensor)
        return results


def _groups(computation: Computation, device: Cpu) -> list[dict[Operation, Where]]:
    """Return the nodes of each segment, in the order they run, with their places."""
    from graphops.runtime.schedule import schedule  # networkx is slow to import, and only planning needs it.

    places = assign_places(computation.operations(), computation.inputs, device.has_kernel)
    before = {later: earlier for earlier, later in pairwise(op for op in computation.effects if op.stateful)}
    stages = assign_stages(places, before)
    return [{op: places[op] for op in group} for _, group in groupby(schedule(stages, before), stages.get)]
