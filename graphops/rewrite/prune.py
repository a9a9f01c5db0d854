"""Copying out the part of a graph that a run needs."""

from collections.abc import Sequence

from graphops.rewrite.computation import Computation
from ops_registry import Graph, InvalidArgumentError, Operation, Tensor, UnimplementedError, ops
from ops_registry.core.opaque import Opaque
from ops_registry.core.registry import find_op


def prune(feeds: Sequence[Tensor], fetches: Sequence[Tensor], targets: Sequence[Operation]) -> Computation:
    """Copy what `fetches` and `targets` reach, with a placeholder for each feed.

    Shapes are inferred again, so nothing that was derived from a fed tensor's old value survives.
    """
    reached = _reached(feeds, fetches, targets)
    _refuse_unrunnable(reached)
    graph = Graph()
    copies = {feed: _placeholder_for(feed, graph) for feed in feeds}
    nodes: dict[Operation, Operation] = {}
    for op in reached:
        inputs = [copies[tensor] for tensor in op.input_tensors]
        controls = [nodes[before] for before in op.control_inputs if before in nodes]
        nodes[op] = _copy(op, graph, inputs, controls)
        for tensor, copy in zip(op.output_tensors, nodes[op].output_tensors, strict=False):
            copies.setdefault(tensor, copy)
    effects = [copy for copy in nodes.values() if copy.stateful]
    return Computation(graph, [copies[feed] for feed in feeds], [copies[fetch] for fetch in fetches], effects)


def _copy(op: Operation, graph: Graph, inputs: list[Tensor], controls: list[Operation]) -> Operation:
    if not isinstance(op, Opaque):
        return type(op).restore(graph, op.name, inputs, op.attrs, controls, op.origin)
    copy = op.decode(find_op(op.type), graph, inputs, controls)
    if len(copy.output_tensors) < len(op.output_tensors):
        problem = f"the file uses {len(op.output_tensors)} outputs, but the op has {len(copy.output_tensors)}"
        raise op.origin.blame(InvalidArgumentError(problem))
    return copy


def _placeholder_for(feed: Tensor, graph: Graph) -> Tensor:
    attrs = {"dtype": feed.dtype, "shape": feed.shape}
    return ops.Placeholder.restore(graph, feed.name, (), attrs, (), feed.op.origin).output


def _reached(feeds: Sequence[Tensor], fetches: Sequence[Tensor], targets: Sequence[Operation]) -> list[Operation]:
    """Return the nodes that have to run, in the order they were built."""
    fed = set(feeds)
    fully_fed = {feed.op for feed in feeds if fed.issuperset(feed.op.output_tensors)}
    pending = [*targets, *(tensor.op for tensor in fetches if tensor not in fed)]
    reached: set[Operation] = set()
    while pending:
        op = pending.pop()
        if op not in reached and op not in fully_fed:
            reached.add(op)
            pending += [tensor.op for tensor in op.input_tensors if tensor not in fed]
            pending += op.control_inputs
    return sorted(reached, key=lambda op: op.serial)


def _refuse_unrunnable(reached: list[Operation]) -> None:
    opaque = [op for op in reached if isinstance(op, Opaque)]
    if missing := {op.type: op.name for op in reversed(opaque) if find_op(op.type) is None}:
        listed = ", ".join(f"{op_type} (node {name!r})" for op_type, name in sorted(missing.items()))
        raise UnimplementedError(f"the run needs ops that graphops does not have: {listed}")
    if unfed := [f"{op.name!r} ({op.output.spec})" for op in reached if isinstance(op, ops.Placeholder)]:
        raise InvalidArgumentError(f"the run needs a feed for Placeholder {', '.join(unfed)}")
