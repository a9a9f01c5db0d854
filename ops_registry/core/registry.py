"""The name table, from an op type's name to its class."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ops_registry.core.operation import Operation
    from ops_registry.core.tensor import Tensor

OP_TYPES: dict[str, type["Operation"]] = {}


def build(op_type: str, *inputs: Any, **attrs: Any) -> "Tensor":
    """Add an op with one output by its type's name, for the core, which cannot import the families."""
    return OP_TYPES[op_type](*inputs, **attrs).as_tensor()
