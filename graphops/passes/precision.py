"""Precision: which products a session runs in integers, or in TF32. docs/precision.md has the method."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from ops_registry import Graph, InvalidArgumentError, Operation, Tensor, ops
from ops_registry.core import dtypes
from ops_registry.core.errors import not_found
from ops_registry.core.function import nested_operations
from ops_registry.core.scope import Origin
from ops_registry.state.variables import VariableOp, VariableWrite

if TYPE_CHECKING:
    from ops_registry.control.inner_names import NamedNode

PrecisionName: TypeAlias = Literal["float32", "int16", "int8", "tf32"]
PRECISIONS: tuple[PrecisionName, ...] = get_args(PrecisionName)

IsInvariant: TypeAlias = Callable[[Tensor], bool]
"""Says whether a tensor is computed ahead of the runs, as weights are."""

_GRADIENT_SCOPE = re.compile(r"(^|/)(gradients(_\d+)?|gradient_tape)/")  # as graphops and TensorFlow name them
_GRADIENT_TYPE = re.compile(r"Grad(V\d)?$|BackpropFilter")
_GRADIENT_HINTS = "grad_a", "grad_b", "grad_x", "grad_y"


@dataclass(frozen=True)
class Precision:
    """The form in which products with weights run, and the names of the nodes and scopes that are `kept` in float32.

    `within` has those nodes, and all that their functions hold.
    """

    name: PrecisionName = "float32"
    kept: tuple[str, ...] = ()
    within: frozenset[Origin] = frozenset()

    @classmethod
    def checked(cls, name: str, kept: Iterable[str], graph: Graph) -> "Precision":
        """Return the precision that a user has asked for, unless it is unknown or keeps nodes that are."""
        if name not in PRECISIONS:
            raise InvalidArgumentError(f"precision must be one of {', '.join(map(repr, PRECISIONS))}, not {name!r}")
        names = tuple(kept) if isinstance(kept, Iterable) and not isinstance(kept, str) else (kept,)
        if not all(isinstance(item, str) for item in names):
            raise InvalidArgumentError(f"keep_float32 must hold the names of nodes or of their scopes, not {kept!r}")
        if not names:
            return cls(name)
        from ops_registry.control.inner_names import named_nodes  # Most programs never need it.

        nodes = named_nodes(graph)
        named = [op for item in names for op in _nodes_to_keep(item, nodes)]
        return cls(name, names, frozenset(op.origin for op in _all_nodes(named)))

    def applies_to(self, node: Origin) -> bool:
        if self.name == "float32" or node._replace(absorbed=()) in self.within:
            return False
        return not any(_is_within(node.name, name) for name in self.kept)


FLOAT32 = Precision()


def _is_within(name: str, scope: str) -> bool:
    return f"/{scope.strip('/')}/" in f"/{name}/"


def _nodes_to_keep(name: str, nodes: Sequence["NamedNode"]) -> list[Operation]:
    found = [node.op for node in nodes if any(_is_within(own, name) for own in (node.op.origin.name, *node.names()))]
    if not found:
        local = [node.op.origin.name for node in nodes]
        known = dict.fromkeys(part for own in local for part in (own, *own.split("/")))
        raise not_found("node or scope to keep in float32", name, known)
    if not any(op.functions() or (op.input_tensors[1:] and not isinstance(op, VariableWrite)) for op in found):
        raise InvalidArgumentError(
            f"keep_float32 takes products, or what holds them, but {name!r} is a {found[0].type}"
        )
    return found


def trains(operations: Sequence[Operation]) -> bool:
    """Return whether a request computes a gradient or updates a trainable variable. It then stays in float32."""
    return any(_is_gradient(op) or _is_update(op) for op in _all_nodes(operations))


def _is_gradient(op: Operation) -> bool:
    is_named = _GRADIENT_SCOPE.search(op.name) or _GRADIENT_TYPE.search(op.type)
    return bool(is_named) or any(map(op.attrs.get, _GRADIENT_HINTS))


def _is_update(op: Operation) -> bool:
    """A plain assignment is none, since that is how a recurrent layer keeps its state."""
    if not isinstance(op, VariableWrite) or isinstance(op, ops.AssignVariableOp | ops.Assign):
        return False
    variable, has_floats = op.input_tensors[0].op, any(dtypes.is_in(t.dtype, dtypes.FLOATS) for t in op.input_tensors)
    return has_floats and (not isinstance(variable, VariableOp) or variable.trainable)


def _all_nodes(operations: Sequence[Operation]) -> list[Operation]:
    return [*operations, *nested_operations(operations)]
