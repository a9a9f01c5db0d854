"""Reverse-mode differentiation, which adds the gradients to a graph as more nodes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

from ops_registry import GraphOpsError, InvalidArgumentError, Operation, Tensor, UnimplementedError, Variable, ops
from ops_registry.core import Gradients, Operand, TensorLike, dtypes, shapes
from ops_registry.core.operation import as_tensors
from ops_registry.core.traversal import sources_first
from ops_registry.sources import constant


def gradients(
    ys: Operand | Sequence[Operand],
    xs: Operand | Sequence[Operand],
    grad_ys: TensorLike | Sequence[TensorLike | None] | None = None,
) -> list[Tensor | None]:
    """Return the gradient of the sum of `ys` with respect to each of `xs`, or None where they are unconnected.

    `grad_ys` weights the elements of each of `ys`, and defaults to ones. An op on the way that has
    no gradient raises UnimplementedError.

    >>> import graphops
    >>> with graphops.Graph() as graph:
    ...     x = graphops.placeholder("float32", [None])
    ...     [slope] = gradients(x * x * x, [x])
    >>> graphops.Session(graph).run(slope, {x: [1, 2]})
    array([ 3., 12.], dtype=float32)
    """
    outputs, inputs = _floats("ys", ys), _floats("xs", xs)
    weights = _weights(grad_ys, len(outputs), isinstance(ys, Operand))
    graph = outputs[0].graph
    if any(tensor.graph is not graph for tensor in outputs + inputs):
        raise InvalidArgumentError("ys and xs must belong to one graph")
    size = len(graph)
    with graph.building(), graph.control_dependencies(None), graph.name_scope("gradients"):
        reads = [_reads_of(x) for x in inputs]
        seeds = [(y, _seed(y, weight)) for y, weight in zip(outputs, weights, strict=True)]
        found = _backpropagate(seeds, {read for group in reads for read in group}, ())
        results = [_total([found[read] for read in group if read in found]) for group in reads]
        used = set(sources_first([result.op for result in results if result is not None], _sources))
        graph.discard([op for op in islice(graph, size, None) if op not in used])
    return results


def _floats(what: str, given: Operand | Sequence[Operand]) -> list[Tensor]:
    items = [given] if isinstance(given, Operand) else list(given)
    if not items or not all(isinstance(item, Operand) for item in items):
        raise InvalidArgumentError(f"{what} must be one or more tensors")
    for tensor in (tensors := as_tensors(items)):
        if not dtypes.is_in(tensor.dtype, dtypes.FLOATS):
            raise InvalidArgumentError(f"{what} must be real floating-point tensors, but one is {tensor!r}")
    return tensors


def _weights(grad_ys: object, count: int, single: bool) -> list[object]:
    if grad_ys is None:
        return [None] * count
    listed = isinstance(grad_ys, list | tuple) and (not single or (len(grad_ys) == 1 and hasattr(grad_ys[0], "dtype")))
    weights = list(grad_ys) if listed and isinstance(grad_ys, list | tuple) else [grad_ys]
    if len(weights) != count:
        raise InvalidArgumentError(f"there are {count} ys, but {len(weights)} grad_ys")
    return weights


def _seed(y: Tensor, weight: object) -> Tensor:
    tensor = weight.as_tensor() if isinstance(weight, Operand) else constant(1 if weight is None else weight, y.dtype)
    if tensor.dtype != y.dtype:
        raise InvalidArgumentError(f"grad_ys holds {tensor!r}, which has another dtype than {y!r}")
    return ops.BroadcastTo(tensor, ops.Shape(y)).output if y.spec.size is None or tensor.shape != y.shape else tensor


def _reads_of(x: Tensor) -> list[Tensor]:
    """A variable is read anew under control dependencies, and every read counts."""
    if not isinstance(x, Variable):
        return [x]
    name = x.handle.variable_name
    reads = (op.value for op in x.graph if isinstance(op, ops.ReadVariableOp))
    return [read for read in reads if isinstance(read, Variable) and read.handle.variable_name == name]


def _sources(op: Operation) -> list[Operation]:
    return [tensor.op for tensor in op.input_tensors]


def _carries_gradient(tensor: Tensor) -> bool:
    """Integers, bools and strings do not vary smoothly. Anything else might."""
    return not dtypes.is_in(tensor.dtype, dtypes.VALUES - dtypes.INEXACT)


def _backpropagate(
    seeds: Sequence[tuple[Tensor, Tensor]], xs: Collection[Tensor], boundary: Collection[Tensor]
) -> dict[Tensor, Tensor]:
    """Return the gradients of `xs`, given those of some later tensors, looking no further back than `boundary`."""

    def sources(op: Operation) -> list[Operation]:
        return [tensor.op for tensor in op.input_tensors if tensor not in boundary]

    order = sources_first([y.op for y, _ in seeds if y not in boundary], sources)
    varying = set(xs)
    for op in order:
        if not varying.isdisjoint(op.input_tensors):
            varying.update(filter(_carries_gradient, op.output_tensors))

    terms: dict[Tensor, list[Tensor]] = defaultdict(list)
    for y, seed in seeds:
        terms[y].append(seed)
    for op in reversed(order):
        wanted = [tensor for tensor in op.input_tensors if tensor in varying]
        if wanted and any(terms[tensor] for tensor in op.output_tensors if tensor in varying):
            grads = [_total(terms[tensor]) for tensor in op.output_tensors]
            terms.update({y: [grad] for y, grad in zip(op.output_tensors, grads, strict=True) if grad is not None})
            for tensor, grad in _input_gradients(op, grads, wanted):
                terms[tensor].append(_shaped_like(tensor, grad))
    return {x: total for x in xs if (total := _total(terms[x])) is not None}


def _input_gradients(op: Operation, grads: list[Tensor | None], wanted: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
    if any(dtypes.is_in(tensor.dtype, dtypes.COMPLEX) for tensor in (*wanted, *op.output_tensors)):
        raise op.origin.blame(UnimplementedError("gradients do not pass through complex numbers"))
    try:
        with op.graph.name_scope(op.type):
            by_port = None if op.no_gradient else op.gradient(*op.schema.by_output(grads, op.attrs))
            if by_port is not None:
                return [(tensor, grad) for tensor, grad in _paired(op, by_port) if tensor in wanted]
            expansion = None if op.no_gradient else op.expand()
            if expansion is None:
                raise UnimplementedError(f"it has no gradient{f': {op.no_gradient}' if op.no_gradient else ''}")
            seeds = [(y, grad) for y, grad in zip(as_tensors(expansion), grads, strict=True) if grad is not None]
            return list(_backpropagate(seeds, dict.fromkeys(wanted), set(op.input_tensors)).items())
    except GraphOpsError as error:
        raise op.origin.blame(error) from None


def _paired(op: Operation, by_port: Gradients) -> list[tuple[Tensor, Tensor]]:
    ports = dict(
        zip((port.name for port in op.schema.inputs), op.schema.by_input(op.input_tensors, op.attrs), strict=True)
    )
    if unknown := by_port.keys() - ports.keys():
        raise InvalidArgumentError(f"its gradient names {sorted(unknown)}, but its inputs are {list(ports)}")
    pairs = []
    for name, grads in by_port.items():
        for tensor, grad in zip(as_tensors(ports[name]), as_tensors(grads), strict=True):
            if grad.dtype != tensor.dtype or not shapes.compatible(grad.shape, tensor.shape):
                raise InvalidArgumentError(f"its gradient for {name} is {grad.spec}, but {name} is {tensor.spec}")
            pairs.append((tensor, grad))
    return pairs


def _shaped_like(tensor: Tensor, grad: Tensor) -> Tensor:
    """Give a gradient all that is known of its tensor's shape, which the next rule may need."""
    known = shapes.merge("the shapes of a tensor and of its gradient", tensor.shape, grad.shape)
    return grad if known == grad.shape else ops.EnsureShape(grad, shape=known).output


def _total(terms: list[Tensor]) -> Tensor | None:
    return ops.AddN(terms).sum if len(terms) > 1 else terms[0] if terms else None
