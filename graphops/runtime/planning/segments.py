"""The two kinds of segment: nodes that are bound to a tape, and nodes that run in Python."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache

from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.passes.staging import Placement
from graphops.runtime.context import Planning, Runner
from graphops.runtime.loops.subgraphs import IrregularError
from graphops.runtime.lru_cache import LruCache
from graphops.runtime.planning.references import Reference, check_promise
from graphops.runtime.planning.region import Nodes, Region
from graphops.runtime.state.values import State
from graphops.steps.device import Device
from graphops.steps.tape import BoundTape
from graphops.steps.writer import Writer
from ops_registry import Operation, Tensor
from ops_registry.core import Array
from ops_registry.core.assets import assets_in
from ops_registry.core.limits.deadline import check_deadline

_IRREGULAR_SHAPES = 256  # that a segment remembers


class RunnableSegment(Nodes):
    """Nodes that run together, from arrays for `inputs` to arrays for `outputs`."""

    def run(self, arrays: Sequence[Array], state: State) -> list[Array]:
        raise NotImplementedError


class PythonSegment(RunnableSegment):
    """Nodes that run one by one: on a runner of their own, or else on their NumPy reference.

    A result may be a view of an input.
    """

    def __init__(
        self,
        operations: Sequence[Operation],
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        runners: Mapping[Operation, Runner],
    ) -> None:
        super().__init__(operations, inputs, outputs)
        last_readers = {tensor: op for op in operations for tensor in op.input_tensors}
        self._steps: dict[Operation, tuple[Runner, list[Tensor]]] = {
            op: (runners.get(op) or Reference(op), []) for op in operations
        }
        for tensor in last_readers.keys() - set(outputs):
            self._steps[last_readers[tensor]][1].append(tensor)

    def run(self, arrays: Sequence[Array], state: State) -> list[Array]:
        values = self.constants | dict(zip(self.inputs, arrays, strict=True))
        with assets_in(state.assets):
            for op, (runner, finished) in self._steps.items():
                check_deadline()
                results = runner([values[tensor] for tensor in op.input_tensors], state)
                for tensor, result in zip(op.output_tensors, results, strict=True):
                    check_promise(tensor.spec, result, op)
                    values[tensor] = result
                for tensor in finished:
                    del values[tensor]
        return [values[tensor] for tensor in self.outputs]


class TapeSegment(Region, RunnableSegment):
    """A region that runs as a tape of its own. It binds one for each set of shapes, and caches it."""

    def __init__(
        self,
        places: Mapping[Operation, Placement],
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        device: Device,
        tapes: LruCache[BoundTape],
    ) -> None:
        super().__init__(places, inputs, outputs, device)
        self._device, self._tapes, self._arenas = device, tapes, device.arenas
        device.prepare()
        self._keyed = [position for position, tensor in enumerate(inputs) if tensor in self.shape_determining]
        self._token = object()  # Stands for this segment in the cache, without keeping it alive.

    def run(self, arrays: Sequence[Array], state: State) -> list[Array]:
        return self.tape_for(arrays).run(arrays, self._arenas)

    def tape_for(self, arrays: Sequence[Array]) -> BoundTape:
        key: list[Hashable] = [self._token]
        for array in arrays:
            key.append(array.shape)  # noqa: PERF401 (a comprehension costs a call here)
        for position in self._keyed:
            key.append(arrays[position].tobytes())  # noqa: PERF401
        for kernel in self.editable:
            key.append(kernel.version())  # noqa: PERF401
        tape = self._tapes.get(tuple(key))
        if tape is None:
            tape = self.bind(arrays)
            key_bytes = sum(arrays[position].nbytes for position in self._keyed) + 100 * len(key)
            self._tapes.put(tuple(key), tape, tape.nbytes + key_bytes)
        return tape

    def bind(self, arrays: Sequence[Array]) -> BoundTape:
        """Write the tape for inputs of these shapes."""
        tape = self._new_tape()
        inputs = [tape.input(array, known=position in self._keyed) for position, array in enumerate(arrays)]
        return tape.finish(self.write(tape, inputs))

    def _new_tape(self) -> Writer:
        return self._device.new_tape()


class ControlFlowSegment(TapeSegment):
    """A tape with loops or branches. For shapes with which one of them does not fit, a fallback runs that in Python."""

    def __init__(
        self,
        places: Mapping[Operation, Placement],
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        planning: Planning,
        make_fallback: Callable[[LoweredControlFlow], Runner],
    ) -> None:
        super().__init__(places, inputs, outputs, planning.device, planning.tapes)
        self._fallback = cache(make_fallback)
        self._irregular: LruCache[LoweredControlFlow] = LruCache(_IRREGULAR_SHAPES)

    def run(self, arrays: Sequence[Array], state: State) -> list[Array]:
        if not (self._irregular and (op := self._irregular.get(self._shapes(arrays)))):
            try:
                return super().run(arrays, state)
            except IrregularError as error:
                self._irregular.put(self._shapes(arrays), op := error.op, 1)
        return self._fallback(op)(arrays, state)

    def _shapes(self, arrays: Sequence[Array]) -> Hashable:
        return *(array.shape for array in arrays), *(hash(arrays[position].tobytes()) for position in self._keyed)
