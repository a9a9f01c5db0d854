"""What a Session keeps between runs: the values of variables and tables, and random streams."""

import threading
from collections.abc import Callable, Collection, Hashable, Mapping

import numpy as np

from graphops.runtime.forking import renew_in_children
from ops_registry.core import Array
from ops_registry.core.assets import Assets
from ops_registry.core.memory import checked_copy
from ops_registry.random import Random
from ops_registry.variables import VariableOp


class State:
    """An update replaces `values` as a whole, while it holds `lock`. So one look at them shows one moment.

    Arrays are shared freely, with clones too, and then never change. Only those that are `_owned`, which
    nobody has kept since they were copied, are overwritten, and only while none is on loan.
    On a GPU, `keep` turns each new value into an array there.
    """

    def __init__(
        self,
        first_value: Callable[[VariableOp, float | None], Array],
        assets: Assets | None,
        values: Mapping[str, Array] | None = None,
        streams: dict[Hashable, Array] | None = None,
        keep: Callable[[Array], Array] | None = None,
    ) -> None:
        self._keep = keep
        self.first_value, self.assets = first_value, assets
        self.values = values or {}
        self.streams = {} if streams is None else streams
        self._owned: frozenset[str] = frozenset()
        self.forget_other_threads()
        renew_in_children(self)

    def forget_other_threads(self) -> None:
        self.lock = threading.RLock()
        self._loans: set[object] = set()

    def snapshot(self) -> Mapping[str, Array]:
        """Return the values, to keep. This takes the lock only after an update in place."""
        values = self.values
        if self._may_be_overwritten(values):
            with self.lock:
                values, self._owned = self.values, frozenset()
        return values

    def lend(self, loan: object) -> Mapping[str, Array]:
        """Return the values, to read until `end(loan)`. Unlike a snapshot, that costs later updates no copy."""
        self._loans.add(loan)
        values = self.values
        if self._may_be_overwritten(values):
            with self.lock:
                return self.values
        return values

    def end(self, loan: object) -> None:
        self._loans.discard(loan)

    def _may_be_overwritten(self, values: Mapping[str, Array]) -> bool:
        """`_owned` is set before the values that it is about, and read after them."""
        return bool(self._owned) or values is not self.values

    def value(self, handle: VariableOp, deadline: float | None = None) -> Array:
        """Return one value, to keep. `deadline` is for its initializer, if that has yet to run."""
        with self.lock:
            self._owned -= {handle.variable_name}
            return self._current(handle, deadline)

    def copy_of(self, handle: VariableOp) -> Array:
        with self.lock:
            return checked_copy(np.asarray(self._current(handle)))

    def _current(self, handle: VariableOp, deadline: float | None = None) -> Array:
        if (name := handle.variable_name) not in self.values:
            self.update({name: self.first_value(handle, deadline)})
        return self.values[name]

    def writable(self, name: str) -> Array:
        """Return a value that the holder of the lock may overwrite. It is a new object, for caches to notice."""
        value = self.values[name]
        return value.view() if name in self._owned and not self._loans else checked_copy(value)

    def update(self, values: Mapping[str, Array], owned: Collection[str] = ()) -> None:
        if self._keep:
            values = {name: self._keep(value) for name, value in values.items()}
        with self.lock:
            self._owned = self._owned.difference(values).union(owned)
            self.values = {**self.values, **values}

    def restore(self, values: Mapping[str, Array]) -> None:
        """Go back to earlier values, none of which has been overwritten."""
        with self.lock:
            self.values, self._owned = values, frozenset()

    def clear(self) -> None:
        with self.lock:
            self.values, self.streams, self._owned = {}, {}, frozenset()

    def stream(self, op: Random) -> Array:
        key = op.name, op.seed, op.seed2  # The nodes of two branches may have one name.
        if key not in self.streams:
            self.streams.setdefault(key, op.new_stream())
        return self.streams[key]

    def draft(self, values: Mapping[str, Array] | None = None) -> "State":
        """Return a state that starts from these values, or from a snapshot. It draws from the same streams."""
        return State(self.value, self.assets, self.snapshot() if values is None else values, self.streams, self._keep)
