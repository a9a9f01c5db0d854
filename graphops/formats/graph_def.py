"""Converting between a Graph and a GraphDef message."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from graphops.formats.attrs import decode_attrs, encode_attrs
from graphops.formats.messages import GraphDef, Message
from ops_registry import DataLossError, Graph, GraphOpsError, Operation, Tensor, UnimplementedError, ops
from ops_registry.core import Spec, dtypes
from ops_registry.core.graph import split_name
from ops_registry.core.opaque import Opaque
from ops_registry.core.registry import find_op
from ops_registry.core.schema import MAX_LIST_LENGTH
from ops_registry.core.scope import Origin

PRODUCER = 2474  # the GraphDef version of TensorFlow 2.22
_FIRST_WITH_SCALAR_PLACEHOLDERS = 22  # Before it, an empty shape meant an unknown one.
_LOOP_CLOSERS = ("NextIteration", "RefNextIteration")


def encode_graph(graph: Graph) -> Message:
    """Return a GraphDef. Nodes never change, so those read from a file are written as they were read."""
    message = GraphDef()
    if graph.source is None:
        message.versions.producer = PRODUCER
    else:
        message.CopyFrom(graph.source)
    for op in islice(graph, len(message.node), None):
        if find_op(op.type) is None:
            raise op.origin.blame(UnimplementedError("it is not a registered op, so no file can hold it"))
        inputs = [tensor.name if tensor.index else tensor.op.name for tensor in op.input_tensors]
        inputs += [f"^{before.name}" for before in op.control_inputs]
        encode_attrs(op, message.node.add(name=op.name, op=op.type, input=inputs))
    return message


def decode_graph(message: Message, place: str) -> Graph:
    """Return the Graph of a GraphDef; `place` says in errors where it came from.

    Only broken wiring is refused here. A node that is unknown or invalid becomes an Opaque.
    """
    return _Decoder(message, place).graph


@dataclass(slots=True)
class _Wiring:
    """A NodeDef with its inputs parsed."""

    node: Message
    data: list[tuple[str, int]]
    control: list[str]

    @classmethod
    def of(cls, node: Message) -> "_Wiring":
        data = [split_name(name) for name in node.input if not name.startswith("^")]
        control = [name[1:] for name in node.input if name.startswith("^")]
        return cls(node, [(source, index or 0) for source, index in data], control)

    def sources(self) -> list[str]:
        return [source for source, _ in self.data] + self.control


class _Decoder:
    def __init__(self, message: Message, place: str) -> None:
        self.place = place
        self.has_scalar_placeholders = message.versions.producer >= _FIRST_WITH_SCALAR_PLACEHOLDERS
        self.nodes = {node.name: _Wiring.of(node) for node in message.node}
        if len(self.nodes) < len(message.node):
            [(name, count)] = Counter(node.name for node in message.node).most_common(1)
            raise DataLossError(f"{place} has {count} nodes named {name!r}")
        self.output_counts = self._count_outputs()
        self.graph = Graph()
        self.graph.source = message
        self.ops: dict[str, Operation] = {}
        for name in self._inputs_first():
            self.ops[name] = self._add(name, self.nodes[name])
        for name, wiring in self.nodes.items():
            if len(self.ops[name].input_tensors) < len(wiring.data):
                self.graph.rewire(self.ops[name], self._inputs(name, wiring))

    def _count_outputs(self) -> dict[str, int]:
        """Count each node's outputs by their use, which is all that tells them for an unknown op."""
        counts = dict.fromkeys(self.nodes, 1)
        for name, wiring in self.nodes.items():
            for source, index in [*wiring.data, *((source, 0) for source in wiring.control)]:
                if source not in counts or index >= MAX_LIST_LENGTH:
                    raise self._dangling(name, f"{source}:{index}" if index else source)
                counts[source] = max(counts[source], index + 1)
        return counts

    def _dangling(self, name: str, source: str) -> DataLossError:
        return DataLossError(f"in {self.place}, node {name!r} has the input {source!r}, which does not exist")

    def _inputs_first(self) -> Iterator[str]:
        """Yield the names in the file's order, but each after its inputs, except around a TF1 loop."""
        done: set[str] = set()
        for root in self.nodes:
            path = {} if root in done else {root: self._earlier(root)}
            while path:
                source = next((source for source in path[next(reversed(path))] if source not in done), None)
                if source is None:
                    done.add(name := path.popitem()[0])
                    yield name
                elif source in path:
                    raise DataLossError(f"in {self.place}, node {source!r} is part of a cycle")
                else:
                    path[source] = self._earlier(source)

    def _earlier(self, name: str) -> Iterator[str]:
        merges = self.nodes[name].node.op in ("Merge", "RefMerge")
        return (s for s in self.nodes[name].sources() if not (merges and self.nodes[s].node.op in _LOOP_CLOSERS))

    def _inputs(self, name: str, wiring: _Wiring) -> list[Tensor]:
        inputs = []
        for source, index in wiring.data:
            if source in self.ops:
                if index >= len(outputs := self.ops[source].output_tensors):
                    raise self._dangling(name, f"{source}:{index}")
                inputs.append(outputs[index])
        return inputs

    def _add(self, name: str, wiring: _Wiring) -> Operation:
        origin = Origin(wiring.node.op, name, self.place)
        inputs = self._inputs(name, wiring)
        controls = [self.ops[source] for source in wiring.control if source in self.ops]
        decode = partial(_decode_node, wiring.node, origin, self.has_scalar_placeholders)
        problem = None
        if op_class := find_op(origin.type):
            try:
                return decode(op_class, self.graph, inputs, controls)
            except GraphOpsError as error:
                problem = error.with_traceback(None)
        return Opaque(self.graph, origin, inputs, controls, self.output_counts[name], problem, decode)


def _decode_node(
    node: Message,
    origin: Origin,
    has_scalar_placeholders: bool,
    op_class: type[Operation],
    graph: Graph,
    inputs: list[Tensor],
    controls: list[Operation],
) -> Operation:
    try:
        attrs = decode_attrs(op_class.schema, node)
        ports = op_class.schema.each_input(attrs)
    except GraphOpsError as error:
        raise origin.blame(error) from None
    if op_class is ops.Placeholder and attrs["shape"] == () and not has_scalar_placeholders:
        attrs["shape"] = None
    for port, tensor in zip(ports, inputs, strict=False):
        if port.variable and port.type_attr not in attrs:
            default = port.variable.default if tensor.dtype == dtypes.unknown else None
            attrs[port.type_attr] = tensor.dtype if default is None else dtypes.as_dtype(default)
        if tensor.dtype == dtypes.unknown:  # Its consumer tells the dtype, so that it can be fed.
            tensor.spec = Spec(port.dtype(attrs), None)
    return op_class.restore(graph, origin.name, inputs, attrs, controls, origin)
