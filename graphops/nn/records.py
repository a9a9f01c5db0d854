"""The base of the immutable values that hold either Tensors or arrays, and are fed and fetched whole."""

from typing import Any, Self, TypeAlias

import numpy as np

from ops_registry import Tensor
from ops_registry.core import Array, Operand, Spec, nest
from ops_registry.core.arrays import as_array

Value: TypeAlias = Tensor | Array


class FrozenRecord(nest.Record):
    """An immutable record. It keeps read-only copies of the arrays that it is given.

    A subclass is a frozen dataclass without `eq` or `repr`.
    """

    def __post_init__(self) -> None:
        for name, member in self.members().items():
            object.__setattr__(self, name, self._frozen(member))

    def _frozen(self, member: Any) -> Any:
        if isinstance(member, FrozenRecord):
            return member
        if isinstance(member, Operand):
            return member.as_tensor()
        array = (member if type(member) is np.ndarray else as_array(member)).copy()
        array.flags.writeable = False
        return array

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FrozenRecord):
            return NotImplemented
        return nest.outline(self) == nest.outline(other) and all(map(_same, nest.leaves(self), nest.leaves(other)))

    def __hash__(self) -> int:
        return hash(tuple(leaf if isinstance(leaf, Tensor) else leaf.shape for leaf in nest.leaves(self)))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Nothing in it can change, and a copy of a Tensor would belong to a copy of its graph."""
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_summary(getattr(self, name))}" for name in self.__match_args__)
        return f"{type(self).__name__}({fields})"


def _same(first: Value, second: Value) -> bool:
    if isinstance(first, Tensor) or isinstance(second, Tensor):
        return first is second
    return np.array_equal(first, second)


def _summary(field: object) -> str:
    return str(Spec(field.dtype, field.shape) if isinstance(field, np.ndarray) else field)
