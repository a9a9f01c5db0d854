"""Deciding which name scopes are open, and so which nodes share a box."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from ops_registry import Operation
from ops_registry.core.errors import not_found

Parts: TypeAlias = tuple[str, ...]

MAX_BOXES = 2_000
"""Graphviz takes minutes to lay out more."""

_FEW, _COMFORTABLE = 5, 60  # boxes
_MAX_DEPTH = 32  # Deeper scopes stay closed.


class Box(NamedTuple):
    """One node or a closed scope, which lies in the open scope `within`."""

    within: Parts
    name: str
    members: list[Operation]


def boxes_of(names: Mapping[Operation, str], depth: int | None, expand: Iterable[str]) -> list[Box]:
    """Open the scopes that are less than `depth` deep, and those in `expand` with the ones around them."""
    paths = {op: _parts(name) for op, name in names.items()}
    scopes = {path[:length] for path in paths.values() for length in range(1, len(path))}
    opened = _worth_opening(paths, scopes) if depth is None else {scope for scope in scopes if len(scope) < depth}
    for name in expand:
        if (scope := _parts(name)) not in scopes:
            raise not_found("name scope", name, sorted(map("/".join, scopes)))
        opened.update(scope[:length] for length in range(1, len(scope) + 1))
    return [_named(box, paths) for box in _grouped(paths, scopes, opened)]


def _worth_opening(paths: Mapping[Operation, Parts], scopes: Collection[Parts]) -> set[Parts]:
    """Open each scope that hides most of the graph, if the picture stays small or else would say nothing."""
    opened: set[Parts] = set()
    boxes = _grouped(paths, scopes, opened)
    while largest := next((box for box in boxes if len(box.members) > max(1, len(paths) / 2)), None):
        scope = (*largest.within, largest.name)
        deeper = _grouped(paths, scopes, {*opened, scope})
        if len(deeper) > (MAX_BOXES if len(boxes) <= _FEW else _COMFORTABLE):
            break
        opened.add(scope)
        boxes = deeper
    return opened


def _grouped(paths: Mapping[Operation, Parts], scopes: Collection[Parts], opened: Collection[Parts]) -> list[Box]:
    """A node that has a scope's name belongs to that scope, as TensorFlow names a layer's last node."""
    boxes: dict[Parts | Operation, Box] = {}
    for op, path in paths.items():
        head = path[:1]
        while head in opened and head != path:
            head = path[: len(head) + 1]
        key = head if head in scopes and head not in opened else op
        boxes.setdefault(key, Box(head if head in opened else head[:-1], head[-1], [])).members.append(op)
    return list(boxes.values())


def _named(box: Box, paths: Mapping[Operation, Parts]) -> Box:
    """A scope with one node is drawn as that node."""
    name = "/".join(paths[box.members[0]][len(box.within) :])
    return box._replace(name=name) if name and len(box.members) == 1 else box


def _parts(name: str) -> Parts:
    return tuple(filter(None, name.strip("/").split("/", _MAX_DEPTH))) or (name,)
