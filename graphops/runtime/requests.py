"""Resolving what a caller names as feeds and fetches, and putting results back into that form."""

from collections import Counter, namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, TypeAlias

from ops_registry import Graph, InvalidArgumentError, Operation, Tensor
from ops_registry.core import Array, nest

Assemble: TypeAlias = Callable[[Sequence[Array]], Any]

_NODES, _LEAVES = (Tensor, Operation), (Tensor, str)


def resolve(graph: Graph, item: object) -> Tensor | Operation:
    """Return the tensor or op of `graph` that `item` is or names."""
    found = graph[item] if isinstance(item, str) else item
    if not isinstance(found, _NODES):
        raise InvalidArgumentError(f"{type(item).__name__} cannot be fed or fetched: give a Tensor, an op or a name")
    if found.graph is not graph:
        raise InvalidArgumentError(f"{found!r} belongs to another graph than this session's")
    return found


def resolve_feeds(graph: Graph, items: Iterable[object]) -> tuple[Tensor, ...]:
    feeds = tuple([resolve(graph, item).as_tensor() for item in items])
    if len(set(feeds)) < len(feeds):
        raise InvalidArgumentError(f"{Counter(feeds).most_common(1)[0][0]!r} is fed twice")
    return feeds


def holds_nests(feeds: Iterable[object]) -> bool:
    """Return whether any of the things to feed is a nest of tensors, such as a recurrent state."""
    return any(not isinstance(item, _LEAVES) and isinstance(item, nest.NESTS) for item in feeds)


class Fetches:
    """Nested fetches, flattened to `tensors` and to `targets`, the ops that have no outputs.

    `assemble` takes an array for each of `tensors` and nests them as the fetches were.
    """

    def __init__(self, graph: Graph, fetches: object) -> None:
        self.tensors: list[Tensor] = []
        self.targets: list[Operation] = []
        self._graph = graph
        self.assemble = self._add(fetches)

    def _add(self, fetches: object) -> Assemble:
        if not isinstance(fetches, _LEAVES) and (assemble := self._add_nest(fetches)):
            return assemble
        found = resolve(self._graph, fetches)
        if isinstance(found, Operation):
            return self._add_op(found)
        self.tensors.append(found)
        return itemgetter(len(self.tensors) - 1)

    def _add_nest(self, fetches: object) -> Assemble | None:
        if isinstance(fetches, list | tuple):
            parts = [self._add(item) for item in fetches]
            collect: Any = getattr(type(fetches), "_make", list if isinstance(fetches, list) else tuple)
            return lambda arrays: collect([assemble(arrays) for assemble in parts])
        if isinstance(fetches, Mapping):
            members = {key: self._add(item) for key, item in fetches.items()}
            return lambda arrays: {key: assemble(arrays) for key, assemble in members.items()}
        if isinstance(fetches, nest.Record):
            assemble_members = self._add(fetches.members())
            return lambda arrays: fetches.with_members(assemble_members(arrays))
        return None

    def _add_op(self, op: Operation) -> Assemble:
        ports = op.schema.by_output(op.output_tensors, op.attrs) if op.schema.outputs else op.output_tensors
        if not op.output_tensors:
            self.targets.append(op)
            return lambda arrays: None
        if len(op.output_tensors) == 1:
            return self._add(op.as_tensor())
        if len(ports) == 1 or not op.schema.outputs:
            return self._add(ports[0] if len(ports) == 1 else ports)
        return self._add(outputs_class(op)(*ports))


def outputs_class(op: Operation) -> Any:
    """Return the named tuple that has a field for each of an op's output ports."""
    return _named_tuple(op.type, tuple(port.name for port in op.schema.outputs))


@cache
def _named_tuple(op_type: str, ports: tuple[str, ...]) -> Any:
    return namedtuple(op_type, ports)  # noqa: PYI024
