"""The runtime's side of the rewrites."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphops.passes.computation import Computation, Replacement
from graphops.passes.invariants import invariant_tensors
from graphops.passes.pipeline import Pipeline
from graphops.passes.staging import Placement, arrange, assign_places, assign_stages
from graphops.runtime.lru_cache import LruCache
from graphops.runtime.planning.context import Planning
from graphops.runtime.planning.program import Program
from graphops.runtime.planning.region import Region
from graphops.runtime.state.values import State
from ops_registry import Operation, Tensor
from ops_registry.core import Array, dtypes
from ops_registry.core.spec import MAX_TRACKED_SIZE
from ops_registry.state.variables import VariableOp


class Rewriter(Pipeline):
    def __init__(self, planning: Planning) -> None:
        self._planning, self._device = planning, planning.device

    def expansion(self, op: Operation) -> Replacement:
        return self._device.expand(op)

    def lowering(self, op: Operation) -> Replacement:
        return self._device.lower(op)

    def evaluate(self, constants: Computation) -> list[Array]:
        program = Program(constants, replace(self._planning, tapes=LruCache(0), optimize=False), {}, private=0)
        return list(map(np.asarray, program.run([], State(NotImplemented, None))))  # They read no variable.

    def settle(self, computation: Computation, fixed: Sequence[Tensor]) -> Region | None:
        """What a loop computes only once is not fused with what it repeats."""
        device, operations = self._device, computation.operations()
        knowable = [tensor for tensor in fixed if _could_be_a_size(tensor)]
        places = assign_places(operations, knowable, device.has_kernel)
        if any(assign_stages(places, {}).values()):
            return None
        invariant = invariant_tensors(operations, fixed)
        on_tape = [op for op, place in places.items() if place is Placement.TAPE]
        for repeats in (True, False):
            device.fuse(computation, [op for op in on_tape if invariant.isdisjoint(op.output_tensors) == repeats])
        (places,) = arrange(computation, assign_places(computation.operations(), knowable, device.has_kernel)) or [{}]
        return Region(places, computation.inputs, computation.outputs, device)

    def has_value(self, handle: VariableOp) -> bool:
        return self._planning.has_value(self._planning.declared(handle))


def _could_be_a_size(tensor: Tensor) -> bool:
    size = tensor.spec.size
    return size == 1 or (size is not None and size <= MAX_TRACKED_SIZE and dtypes.is_in(tensor.dtype, dtypes.INDICES))
