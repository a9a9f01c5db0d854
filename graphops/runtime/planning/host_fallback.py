"""The host fallback: running on the CPU a node that its device has no kernel for."""

from collections.abc import Sequence

import numpy as np

from graphops.passes.staging import Placement, assign_places
from graphops.runtime.context import Planning, Runner
from graphops.runtime.planning.references import Reference
from graphops.runtime.planning.segments import TapeSegment
from graphops.runtime.state.values import State
from ops_registry import Operation
from ops_registry.core import Array


def on_host(op: Operation, planning: Planning) -> Runner:
    """Return what copies a node's inputs to the host, and runs it there: on a tape of its own, if it has a kernel."""
    host = planning.device.host
    places = assign_places([op], (), host.has_kernel)
    run: Runner = Reference(op)
    if places[op] is Placement.TAPE and not any(tensor.dtype.hasobject for tensor in op.input_tensors):
        run = TapeSegment(places, op.input_tensors, op.output_tensors, host, planning.tapes).run

    def fetch_and_run(inputs: Sequence[Array], state: State) -> list[Array]:
        return run(list(map(np.asarray, inputs)), state)

    return fetch_and_run
