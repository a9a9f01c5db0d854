"""Sharing between plans what they compute ahead of their runs, so that a model's weights are packed once."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple
from weakref import ref

from graphops.internal_ops.computation import Computation
from graphops.passes.cse import settings_key
from ops_registry import Tensor
from ops_registry.core import Array
from ops_registry.core.traversal import sources_first

_MOST_NODES = 64  # A weight is packed by a few. Work that takes more is not compared.


class Recipe(NamedTuple):
    """How a value is computed, in a form that is equal in every plan, and the positions of the inputs that it takes."""

    nodes: Hashable
    inputs: Sequence[int]


def recipes_of(computation: Computation) -> list[Recipe | None]:
    """Return the recipe of each output, unless it is too long."""
    positions = {tensor: position for position, tensor in enumerate(computation.inputs)}
    sizes: dict[Tensor, int] = dict.fromkeys(positions, 1)  # at least the number of tensors that each takes
    for op in computation.operations():
        sizes.update(
            dict.fromkeys(op.output_tensors, min(1 + sum(map(sizes.__getitem__, op.input_tensors)), _MOST_NODES))
        )

    def recipe(output: Tensor) -> Recipe:
        tensors = sources_first([output], lambda tensor: () if tensor in positions else tensor.op.input_tensors)
        numbers = {tensor: number for number, tensor in enumerate(tensors)}
        nodes = (
            None if t in positions else (settings_key(t.op), t.index, *map(numbers.get, t.op.input_tensors))
            for t in tensors
        )
        return Recipe(tuple(nodes), [positions[tensor] for tensor in tensors if tensor in positions])

    return [recipe(output) if sizes[output] < _MOST_NODES else None for output in computation.outputs]


class SharedValues:
    """Finds the values that other plans of a session still hold, by their recipes and the very arrays that went in."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[ref[Array], list[object]]] = {}

    def evaluate(
        self, recipes: Sequence[Recipe | None], inputs: Sequence[object], compute: Callable[[], Sequence[Array]]
    ) -> list[Array]:
        """Return a value for each recipe. If any is missing, `compute` gives all, and only those are kept."""
        sources = [[inputs[position] for position in recipe.inputs] if recipe else [] for recipe in recipes]
        keys = [recipe and (recipe.nodes, *map(id, arrays)) for recipe, arrays in zip(recipes, sources, strict=True)]
        found = [entry[0]() if (entry := self._entries.get(key)) else None for key in keys]
        if len(known := [value for value in found if value is not None]) == len(found):
            return known
        values = [new if old is None else old for old, new in zip(found, compute(), strict=True)]
        for key, value, arrays in zip(keys, values, sources, strict=True):
            if key and id(value) not in key:  # An entry keeps its inputs alive, so that their ids stay theirs.
                self._entries[key] = ref(value, partial(self._entries.pop, key)), arrays
        return values
