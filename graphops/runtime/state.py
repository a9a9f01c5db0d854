"""What a Session keeps between runs: the values of variables and tables, and random streams."""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from ops_registry.core import Array
from ops_registry.random import Random
from ops_registry.variables import VariableOp


class State:
    """A value is never changed in place, and neither is `values`: an update replaces both.

    So a run that reads `values` once sees all variables as of one moment, without a lock, and
    states can share values. A run that updates them holds `lock`.
    """

    def __init__(
        self,
        first_value: Callable[[VariableOp], Array],
        assets: Path | None,
        values: Mapping[str, Array] | None = None,
        streams: dict[str, Array] | None = None,
    ) -> None:
        self.first_value, self.assets = first_value, assets
        self.values = values or {}
        self.streams = {} if streams is None else streams
        self.lock = threading.RLock()

    def value(self, handle: VariableOp) -> Array:
        with self.lock:
            if handle.variable_name not in self.values:
                self.update({handle.variable_name: self.first_value(handle)})
            return self.values[handle.variable_name]

    def update(self, values: Mapping[str, Array]) -> None:
        with self.lock:
            self.values = {**self.values, **values}

    def stream(self, op: Random) -> Array:
        if op.name not in self.streams:
            self.streams.setdefault(op.name, op.new_stream())
        return self.streams[op.name]

    def draft(self) -> "State":
        """Return a state that starts as this one is now. It draws from the same streams."""
        return State(self.value, self.assets, self.values, self.streams)
