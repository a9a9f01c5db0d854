"""The state that a pickled session takes to another process, besides its graph and its options."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from graphops.runtime.state.values import State
from graphops.runtime.state.variables import Declarations, Initializers
from ops_registry import GraphOpsError, ops
from ops_registry.core import Array
from ops_registry.core.assets import read_assets
from ops_registry.state.variables import VariableOp


class Belongings(NamedTuple):
    """The values of variables and tables, those that `reset` returns to, and the files of the assets folder."""

    values: Mapping[str, Array]
    first_values: Mapping[str, Array]
    refusals: dict[str, GraphOpsError]
    assets: Mapping[str, bytes] | None

    @classmethod
    def of(cls, state: State, declarations: Declarations, initializers: Initializers) -> Self:
        first = initializers.state
        for handle in filter(_is_computed, list(declarations.all().values())):
            with suppress(GraphOpsError):  # It fails only a run that needs the variable, there as here.
                first.value(handle)  # Another process might draw other random numbers.
        assets = None if first.assets is None else read_assets(first.assets)
        return cls(state.snapshot(), first.snapshot(), dict(initializers.refusals), assets)

    def give_first_values(self, initializers: Initializers) -> None:
        initializers.state.assets = self.assets
        initializers.state.update(self.first_values)
        initializers.refusals.update(self.refusals)


def _is_computed(handle: VariableOp) -> bool:
    """Return whether a variable's first value is anything but a constant of the graph."""
    initializer = handle.initializer
    return initializer is not None and not all(isinstance(t.op, ops.Const) for t in initializer.input_tensors[1:])
