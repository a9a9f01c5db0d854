"""Running a node on its NumPy reference, as safely as on a kernel."""

from collections.abc import Hashable, Sequence

import numpy as np

from graphops.runtime.state.values import State
from ops_registry import InvalidArgumentError, Operation
from ops_registry.core import Array, Spec, shapes
from ops_registry.core.inference import evaluate, infer_outputs
from ops_registry.core.limits.memory import check_fits_in_memory
from ops_registry.core.spec import MAX_TRACKED_SIZE

_REMEMBERED = 16  # sets of shapes


class Reference:
    """Runs one node on its NumPy reference.

    As on a tape, the shape rule runs once for each set of shapes and of the values that decide them.
    """

    def __init__(self, op: Operation) -> None:
        self._op = op
        self._static = [position for position, port in enumerate(op.schema.each_input(op.attrs)) if port.static]
        self._accepted: dict[Hashable, list[Spec]] = {}

    def __call__(self, inputs: Sequence[Array], state: State) -> list[Array]:
        op, specs = self._op, self._output_specs(inputs)
        if op.built_in:
            if inputs and not inputs[0].size and self._is_idle(inputs, specs):
                return [np.empty(spec.concrete_shape, spec.dtype) for spec in specs]
            return evaluate(op, inputs)
        results = evaluate(op, list(map(_read_only, inputs)))
        for spec, result in zip(specs, results, strict=True):
            check_promise(spec, result, op)
        return [result.copy() for result in results]  # The user may still hold them.

    def _is_idle(self, inputs: Sequence[Array], specs: Sequence[Spec]) -> bool:
        """Return whether there is nothing to read or write. NumPy would still walk an empty array's other axes."""
        data = (array for position, array in enumerate(inputs) if position not in self._static)
        return not self._op.stateful and {spec.size for spec in specs} == {0} and not any(x.size for x in data)

    def _output_specs(self, inputs: Sequence[Array]) -> list[Spec]:
        key: list[Hashable] = [array.shape for array in inputs]
        for position in self._static:
            if inputs[position].size > MAX_TRACKED_SIZE or inputs[position].dtype.hasobject:
                return self._inferred(inputs)
            key.append(inputs[position].tobytes())
        if (specs := self._accepted.get(tuple(key))) is None:
            if len(self._accepted) >= _REMEMBERED:
                self._accepted.clear()
            specs = self._accepted[tuple(key)] = self._inferred(inputs)
        return specs

    def _inferred(self, inputs: Sequence[Array]) -> list[Spec]:
        given = [Spec(array.dtype, array.shape, array if i in self._static else None) for i, array in enumerate(inputs)]
        specs = [Spec(spec.dtype, spec.shape) for spec in infer_outputs(self._op, given)]
        for spec in specs:
            check_fits_in_memory(spec, self._op.origin)
        return specs


def check_promise(spec: Spec, result: Array, op: Operation) -> None:
    """Refuse a result that is not what the node's shape rule said it would be."""
    if result.dtype != spec.dtype or not shapes.compatible(spec.shape, result.shape):
        raise op.origin.blame(
            InvalidArgumentError(f"infer promised {spec}, but it gave {Spec(result.dtype, result.shape)}")
        )


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
