"""A Model, and its signatures."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from graphops.runtime.session import Session
from ops_registry import Graph, Operation, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.errors import not_found
from ops_registry.variables import VariableWrite

DEFAULT_SIGNATURE = "serving_default"


@dataclass(frozen=True)
class Signature:
    """Named inputs and outputs of a model. Call it with arrays as keywords, for a dict of arrays."""

    session: Session
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor | Operation]
    defaults: Mapping[str, Array] = field(default_factory=dict)

    def __call__(self, /, **arrays: object) -> dict[str, Array]:
        for name in arrays.keys() - self.inputs.keys():
            raise not_found("input", name, self.inputs)
        feeds = {self.inputs[name]: array for name, array in {**self.defaults, **arrays}.items()}
        results: dict[str, Array] = self.session.run(self.outputs, feeds)
        return results

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name}: {item.spec}" if isinstance(item, Tensor) else name for name, item in side.items())
            for side in (self.inputs, self.outputs)
        )
        return f"<Signature ({inputs}) -> ({outputs})>"


class Signatures(dict[str, Signature]):
    def __missing__(self, name: str) -> Signature:
        raise not_found("signature", name, self)


@dataclass(frozen=True)
class Model:
    graph: Graph
    session: Session
    signatures: Mapping[str, Signature]

    def clone(self) -> "Model":
        """Return the model on a clone of its session: the same weights, and state of its own."""
        session = self.session.clone()
        signatures = Signatures(
            {name: replace(signature, session=session) for name, signature in self.signatures.items()}
        )
        return Model(self.graph, session, signatures)


def likely_inputs(graph: Graph) -> dict[str, Tensor]:
    """Return the placeholders, by name."""
    return {op.name: op.output for op in graph if isinstance(op, ops.Placeholder | ops.PlaceholderWithDefault)}


def likely_outputs(graph: Graph) -> dict[str, Tensor]:
    """Return the outputs of the computed nodes that no node uses, by name."""
    used = {tensor.op for op in graph for tensor in op.input_tensors}
    used |= {before for op in graph for before in op.control_inputs}
    ends = [op for op in graph if op not in used and op.output_tensors and not isinstance(op, VariableWrite)]
    computed = [op for op in ends if op.input_tensors and op.type != "Exit" and not _only_reads(op)]
    return {
        tensor.name if len(op.output_tensors) > 1 else op.name: tensor
        for op in computed or ends
        for tensor in op.output_tensors
    }


def _only_reads(op: Operation) -> bool:
    """Return whether a node is one of the spare ends that TensorFlow leaves on variables, branches and savers."""
    while type(op) is ops.Identity and not op.control_inputs:
        op = op.input.op
    return isinstance(op, ops.ReadVariableOp | ops.VariableV2) or op.type in ("Switch", "VarIsInitializedOp")
