"""The name table, from an op type's name to its class."""

from functools import cache
from typing import TYPE_CHECKING, Any

from ops_registry.core.errors import InvalidArgumentError, not_found

if TYPE_CHECKING:
    from ops_registry.core.operation import Operation
    from ops_registry.core.tensor import Tensor

ENTRY_POINT_GROUP = "graphops.ops"
OP_TYPES: dict[str, type["Operation"]] = {}
_BUILT_IN: dict[str, type["Operation"]] = {}


def register(op_class: type["Operation"]) -> None:
    """Give a name in files to this class. The latest one wins, so a notebook's cell can be run again."""
    OP_TYPES[op_class.type] = op_class
    if op_class.built_in:
        _BUILT_IN[op_class.type] = op_class


def registered_ops() -> dict[str, type["Operation"]]:
    """Return every op by name: ours, those of installed packages, and those defined in this process."""
    _import_packages()
    return {name: op_class for name, op_class in sorted(OP_TYPES.items()) if not op_class.structural}


def built_in_ops() -> dict[str, type["Operation"]]:
    """Return the ops that have a builder in `ops`, by name."""
    return {name: op_class for name, op_class in sorted(_BUILT_IN.items()) if not op_class.structural}


def find_op(name: str) -> "type[Operation] | None":
    """Return the op of this name, looking in installed packages only if it is not yet known."""
    if name not in OP_TYPES:
        _import_packages()
    return OP_TYPES.get(name)


def as_op_class(op: "type[Operation] | str") -> type["Operation"]:
    """Return the op class that `op` is or names."""
    op_class = find_op(op) if isinstance(op, str) else op
    if op_class is None:
        raise not_found("op", str(op), OP_TYPES)
    if not (isinstance(op_class, type) and hasattr(op_class, "schema")):
        raise InvalidArgumentError(f"expected an op's class or its name, not {op!r}")
    return op_class


def build(op_type: str, *inputs: Any, **attrs: Any) -> "Tensor":
    """Add an op with one output by its type's name, for the core, which cannot import the families."""
    return _BUILT_IN[op_type](*inputs, **attrs).as_tensor()


@cache
def _import_packages() -> None:
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        entry_point.load()
