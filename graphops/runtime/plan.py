"""A Plan: all that is done once for one choice of feeds and fetches."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from graphops.cpu.device import Cpu
from graphops.cpu.tape import Tape
from graphops.rewrite.computation import Computation
from graphops.rewrite.fold import split_invariant
from graphops.rewrite.pipeline import rewrite
from graphops.rewrite.prune import prune
from graphops.runtime.bounded import BoundedCache
from graphops.runtime.program import Program
from graphops.runtime.state import State
from ops_registry import InvalidArgumentError, Operation, Tensor, ops
from ops_registry.core import Array, shapes
from ops_registry.core.arrays import as_array

_BYTES_PER_NODE = 1500


class Plan:
    """Two programs. The prelude computes what depends only on variables that the plan does not
    change, such as packed weights, and runs again only after they have changed. The body does the rest.
    """

    def __init__(
        self,
        feeds: Sequence[Tensor],
        fetches: Sequence[Tensor],
        targets: Sequence[Operation],
        device: Cpu,
        tapes: BoundedCache[Tape],
        declared: Callable[[ops.VarHandleOp], ops.VarHandleOp],
        optimize: bool,
    ) -> None:
        def evaluate(constants: Computation) -> list[Array]:
            return Program(constants, device, BoundedCache(0)).run([], None)

        computation = prune(feeds, fetches, targets)
        use = rewrite(computation, device.lower, evaluate, optimize)
        live = {*computation.outputs, *(tensor for op in computation.operations() for tensor in op.input_tensors)}
        handles = {tensor: declared(handle) for tensor, handle in use.variables.items()}
        variables = {tensor: handle for tensor, handle in handles.items() if tensor in live}
        steady = [tensor for tensor, handle in variables.items() if handle.variable_name not in use.written]
        changed = [tensor for tensor in variables if tensor not in steady]
        prelude = split_invariant(computation, steady) if optimize else replace(computation, outputs=[])
        inputs = [*computation.inputs[: len(feeds)], *steady, *changed, *prelude.outputs, *use.streams]

        self._feeds = [_Feed(feed) for feed in feeds]
        self._variables = [variables[tensor] for tensor in (*steady, *changed)]
        self._names = [handle.variable_name for handle in self._variables]
        self._steady_count, self._written, self._streams = len(steady), use.written, list(use.streams.values())
        self._stateless = not (use.variables or use.streams)
        self._prelude = Program(prelude, device, tapes) if prelude.outputs else None
        self._prepared: tuple[list[Array], list[Array]] | None = None
        self.body = Program(replace(computation, inputs=inputs), device, tapes)
        self.nbytes = _weight(computation, prelude)

    def run(self, values: Sequence[object], state: State, deadline: float | None) -> list[Array]:
        """Return the fetches, given a value for each feed."""
        arrays = list(map(_Feed.accept, self._feeds, values))
        if self._stateless:
            return self.body.run(arrays, deadline)
        if not self._written:
            return self.body.run(arrays + self._state_inputs(state, deadline), deadline)
        with state.lock:
            results = self.body.run(arrays + self._state_inputs(state, deadline), deadline)
            fetched = len(results) - len(self._written)
            state.update(dict(zip(self._written, results[fetched:], strict=True)))
        return results[:fetched]

    def _state_inputs(self, state: State, deadline: float | None) -> list[Array]:
        try:
            variables = list(map(state.values.__getitem__, self._names))
        except KeyError:
            with state.lock:
                variables = list(map(state.value, self._variables))
        return variables + self._prelude_outputs(variables, deadline) + list(map(state.stream, self._streams))

    def _prelude_outputs(self, variables: list[Array], deadline: float | None) -> list[Array]:
        if self._prelude is None:
            return []
        prepared = self._prepared
        if prepared is None or not all(map(operator.is_, prepared[0], variables)):
            steady = variables[: self._steady_count]
            prepared = self._prepared = steady, self._prelude.run(steady, deadline)
        return prepared[1]


class _Feed:
    """Converts and checks what is fed to one tensor."""

    __slots__ = ("_accepted_shape", "_dtype", "_tensor")

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self._dtype = None if tensor.dtype.hasobject else tensor.dtype  # Objects are always checked.
        self._accepted_shape: tuple[int, ...] | None = None

    def accept(self, value: object) -> Array:
        if (
            type(value) is np.ndarray
            and value.dtype is self._dtype
            and value.shape == self._accepted_shape
            and value.flags.c_contiguous
        ):
            return value
        tensor = self._tensor
        try:
            array = as_array(value, tensor.dtype)
            if not shapes.compatible(array.shape, tensor.shape):
                raise InvalidArgumentError(f"its shape is {shapes.show(array.shape)}")
        except InvalidArgumentError as error:
            raise tensor.op.origin.blame(InvalidArgumentError(f"cannot feed {tensor!r}: {error}")) from None
        self._accepted_shape = array.shape
        return array


def _weight(computation: Computation, prelude: Computation) -> int:
    """Estimate the bytes that a plan keeps alive: its nodes, and the values that it has computed ahead."""
    operations = computation.operations()
    kept = [op.output for op in operations if isinstance(op, ops.Const)] + prelude.outputs
    return _BYTES_PER_NODE * len(computation.graph) + sum((t.spec.size or 0) * t.dtype.itemsize for t in kept)
