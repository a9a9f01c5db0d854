"""A Model: a file that has been loaded, with its session and its signatures."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from graphops.formats.graph_files import read_graph
from graphops.runtime.session import Session
from ops_registry import Graph, Tensor, UnimplementedError, ops
from ops_registry.core import Array
from ops_registry.core.errors import not_found

DEFAULT_SIGNATURE = "serving_default"


@dataclass(frozen=True)
class Signature:
    """Named inputs and outputs of a model. Call it with arrays as keywords, for a dict of arrays."""

    session: Session
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]

    def __call__(self, /, **arrays: object) -> dict[str, Array]:
        for name in arrays.keys() - self.inputs.keys():
            raise not_found("input", name, self.inputs)
        results: dict[str, Array] = self.session.run(self.outputs, {self.inputs[name]: arrays[name] for name in arrays})
        return results

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name}: {t.spec}" for name, t in side.items()) for side in (self.inputs, self.outputs)
        )
        return f"<Signature ({inputs}) -> ({outputs})>"


@dataclass(frozen=True)
class Model:
    graph: Graph
    session: Session
    signatures: Mapping[str, Signature]


def load(
    path: str | os.PathLike[str],
    tags: Iterable[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    threads: int | None = None,
) -> Model:
    """Open a binary or text GraphDef. Its one signature is "serving_default".

    `tags` and `checkpoint` belong to SavedModels and MetaGraphs, which are not supported.
    """
    graph = read_graph(path)
    if tags is not None or checkpoint is not None:
        raise UnimplementedError(f"{path} is a GraphDef, which takes neither tags nor a checkpoint")
    session = Session(graph, device, threads)
    return Model(graph, session, {DEFAULT_SIGNATURE: Signature(session, likely_inputs(graph), likely_outputs(graph))})


def likely_inputs(graph: Graph) -> dict[str, Tensor]:
    """Return the placeholders, by name."""
    return {op.name: op.output for op in graph if isinstance(op, ops.Placeholder | ops.PlaceholderWithDefault)}


def likely_outputs(graph: Graph) -> dict[str, Tensor]:
    """Return the outputs of the computed nodes that no node uses, by name."""
    used = {tensor.op for op in graph for tensor in op.input_tensors}
    used |= {before for op in graph for before in op.control_inputs}
    ends = [op for op in graph if op not in used and op.output_tensors]
    computed = [op for op in ends if op.input_tensors and not isinstance(op, ops.ReadVariableOp)]
    return {
        tensor.name if len(op.output_tensors) > 1 else op.name: tensor
        for op in computed or ends
        for tensor in op.output_tensors
    }
