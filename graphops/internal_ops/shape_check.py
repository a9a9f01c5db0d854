"""The node that keeps an op's shape rule after the op has been replaced."""

from ops_registry import Operation
from ops_registry.core import Spec


class Check(Operation, registered=False):
    """Applies the shape rule of a replaced op to the real shapes of a run, and computes nothing.

    So a replacement need not refuse all that its op refuses: BiasAdd can become AddV2.
    """

    def __init__(self, op: Operation) -> None:
        self.checked = op
        self._join(op.graph, f"{op.name}:check", op.input_tensors, {}, (), op.origin)

    def _output_specs(self) -> list[Spec]:
        return []
