"""Walking a graph without recursion, so that its depth is no limit."""

from collections.abc import Callable, Hashable, Reversible
from typing import TypeVar

from ops_registry.core.limits.deadline import check_deadline

Node = TypeVar("Node", bound=Hashable)


def sources_first(roots: Reversible[Node], sources: Callable[[Node], Reversible[Node]]) -> list[Node]:
    """Topological sort: return all that `roots` reach, depth first, each after its `sources`.

    >>> sources_first("d", {"d": "bc", "c": "a", "b": "a", "a": ""}.get)
    ['a', 'b', 'c', 'd']
    """
    order: dict[Node, None] = {}
    entered: set[Node] = set()
    stack = list(reversed(roots))
    while stack:
        node = stack[-1]
        if node in entered:
            order[stack.pop()] = None
        else:
            check_deadline()
            entered.add(node)
            stack += [source for source in reversed(sources(node)) if source not in entered]
    return list(order)
