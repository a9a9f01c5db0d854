"""A node from a file that graphops cannot make sense of."""

from collections.abc import Callable, Iterable

from ops_registry.core import dtypes
from ops_registry.core.errors import GraphOpsError
from ops_registry.core.graph import Graph
from ops_registry.core.operation import Operation
from ops_registry.core.scope import Origin
from ops_registry.core.spec import Spec
from ops_registry.core.tensor import Tensor


class Opaque(Operation, registered=False):
    """Stands for an unknown op, or for an invalid node, whose error is `problem`.

    It matters only to a run that reaches it, and its outputs can be fed. If the op has been
    defined by then, `decode(op_class, graph, inputs, control_inputs)` builds the node that it should be.
    """

    def __init__(
        self,
        graph: Graph,
        origin: Origin,
        inputs: Iterable[Tensor],
        control_inputs: Iterable[Operation],
        output_count: int,
        problem: GraphOpsError | None,
        decode: Callable[..., Operation],
    ) -> None:
        self.decode = decode
        self.type, self.problem, self._output_count = origin.type, problem, output_count
        self._join(graph, origin.name, inputs, {}, control_inputs, origin)

    def _output_specs(self) -> list[Spec]:
        return [Spec(dtypes.unknown, None) for _ in range(self._output_count)]

    def input_names(self) -> list[str]:
        return [str(position) for position in range(len(self.input_tensors))]
