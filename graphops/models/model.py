"""A Model, and its signatures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from graphops.models.training import is_training_graph, learned, starts_training
from graphops.runtime.session import Session
from ops_registry import Graph, Operation, Tensor, ops
from ops_registry.checkpointing import CheckpointOp
from ops_registry.core import Array
from ops_registry.core.errors import not_found
from ops_registry.core.function import Region
from ops_registry.dataflow import Enter, Exit, Fork
from ops_registry.variables import VariableWrite

DEFAULT_SIGNATURE = "serving_default"
_VARIABLE_CHORES = ("VarIsInitializedOp", "IsVariableInitialized", "DisableCopyOnRead")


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
    """Return the placeholders, by name; of those with a default, only the ones that lead to a likely output."""
    has_defaults = any(isinstance(op, ops.PlaceholderWithDefault) for op in graph)
    needed = set(Region.of((), list(likely_outputs(graph).values())).operations() if has_defaults else ())
    return {
        op.name: op.output
        for op in graph
        if isinstance(op, ops.Placeholder) or (isinstance(op, ops.PlaceholderWithDefault) and op in needed)
    }


def likely_outputs(graph: Graph) -> dict[str, Tensor]:
    """Return the outputs of the computed nodes that no node uses, by name. Savers and summaries do not count.

    Of a training graph, only the forward pass counts, and only what depends on its variables.
    """
    ignored = _followers(graph, _is_bookkeeping)
    if is_training_graph(graph):
        ignored |= _followers(graph, starts_training) | (set(graph) - learned(graph))
        readers = [op for op in graph if op not in ignored]
    else:
        readers = list(graph)
    used = {source for op in readers for source in _sources(op)} | ignored | _inside_loops(graph)
    ends = [op for op in graph if op not in used and op.output_tensors and not isinstance(op, VariableWrite)]
    computed = [op for op in ends if op.input_tensors and op.type != "Exit" and not _only_reads(op)]
    return {
        tensor.name if len(op.output_tensors) > 1 else op.name: tensor
        for op in computed or ends
        for tensor in op.output_tensors
    }


def _sources(op: Operation) -> list[Operation]:
    return [*(tensor.op for tensor in op.input_tensors), *op.control_inputs]


def _is_bookkeeping(op: Operation) -> bool:
    return isinstance(op, CheckpointOp) or op.type in ("Save", "SaveSlices") or op.type.endswith("Summary")


def _followers(graph: Graph, starts: Callable[[Operation], bool]) -> set[Operation]:
    """Return the nodes that `starts` picks, and those that follow them."""
    found: set[Operation] = set()
    for op in graph:
        if starts(op) or not found.isdisjoint(_sources(op)):
            found.add(op)
    return found


def _inside_loops(graph: Graph) -> set[Operation]:
    """Return the nodes in TensorFlow 1's frames, which have no one value."""
    depths: dict[Operation, int] = {}
    for op in graph:
        outer = max((depths.get(source, 0) for source in _sources(op)), default=0)
        depths[op] = outer + isinstance(op, Enter) - isinstance(op, Exit)
    return {op for op, depth in depths.items() if depth > 0}


def _only_reads(op: Operation) -> bool:
    """Return whether a node is one of the spare ends that TensorFlow leaves on variables, branches and savers."""
    while type(op) is ops.Identity and not op.control_inputs:
        op = op.input.op
    return isinstance(op, ops.ReadVariableOp | ops.VariableV2 | Fork) or op.type in _VARIABLE_CHORES
