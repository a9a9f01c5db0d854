"""What a Session keeps between runs: the values of variables and tables, and random streams."""

import threading
from collections.abc import Callable, Collection, Hashable, Mapping
from copy import copy
from functools import partial
from typing import TypeAlias

import numpy as np

from graphops.runtime.state.forking import renew_in_children
from ops_registry import GraphOpsError
from ops_registry.core import Array
from ops_registry.core.assets import Assets
from ops_registry.core.limits.deadline import holding
from ops_registry.core.limits.memory import checked_copy
from ops_registry.random.stateful import Random
from ops_registry.state.variables import VariableOp

Commit: TypeAlias = Callable[[], object]
"""Publishes the variables that a program overwrites. It runs no Python code, so no signal handler runs within it."""


class MissingValue:
    """Stands for a variable that has no value. That fails only the runs that read it."""

    def __init__(self, error: GraphOpsError) -> None:
        self._error = copy(error)  # A copy has no traceback to keep arrays alive.

    def error(self) -> GraphOpsError:
        return copy(self._error)


class State:
    """An update replaces `values` as a whole, while it holds `lock`. So one look at them shows one moment.

    Arrays are shared freely, with clones too, and then never change. Only those that are `_owned`, which
    nobody has kept since they were copied, are overwritten, and only while none is on loan.
    On a GPU, `keep` turns each new value into an array there.
    """

    def __init__(
        self,
        first_value: Callable[[VariableOp], Array],
        assets: Assets | None,
        keep: Callable[[Array], Array] | None = None,
    ) -> None:
        self._keep = keep
        self.first_value, self.assets = first_value, assets
        self.values: Mapping[str, Array] = {}
        self.streams: dict[Hashable, Array] = {}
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
            with holding(self.lock):
                values, self._owned = self.values, frozenset()
        return values

    def lend(self, loan: object) -> Mapping[str, Array]:
        """Return the values, to read until `end(loan)`. Unlike a snapshot, that costs later updates no copy."""
        self._loans.add(loan)
        values = self.values
        if self._may_be_overwritten(values):
            with holding(self.lock):
                return self.values
        return values

    def end(self, loan: object) -> None:
        self._loans.discard(loan)

    def _may_be_overwritten(self, values: Mapping[str, Array]) -> bool:
        """Return whether an update in place may overwrite `values`, which must have been read before this call."""
        return bool(self._owned) or values is not self.values

    def value(self, handle: VariableOp) -> Array:
        """Return one value, to keep."""
        with holding(self.lock):
            self._owned -= {handle.variable_name}
            return self._current(handle)

    def copy_of(self, handle: VariableOp) -> Array:
        with self.lock:
            return checked_copy(np.asarray(self._current(handle)))

    def _current(self, handle: VariableOp) -> Array:
        if (name := handle.variable_name) not in self.values:
            self.update({name: self.first_value(handle)})
        return self.values[name]

    def writable(self, name: str) -> Array:
        """Return a value that the holder of the lock may overwrite. It is a new object, for caches to notice."""
        value = self.values[name]
        return value.view() if name in self._owned and not self._loans else checked_copy(value)

    def update(self, values: Mapping[str, Array]) -> None:
        with self.lock:
            self.prepare_update(values)()

    def prepare_update(self, values: Mapping[str, Array], owned: Collection[str] = ()) -> Commit:
        """Return what makes an update. The caller holds the lock from now until it has called that."""
        if self._keep:
            values = {name: self._keep(value) for name, value in values.items()}
        now_owned = self._owned.difference(values).union(owned)
        return partial(vars(self).update, _owned=now_owned, values={**self.values, **values})

    def is_unchanged_from(self, first: "State") -> bool:
        """Return whether each value is the very array that `first` holds."""
        return all(value is first.values.get(name) for name, value in self.values.items())

    def clear(self) -> None:
        with self.lock:
            self.values, self.streams, self._owned = {}, {}, frozenset()

    def stream(self, op: Random) -> Array:
        """Return the stream that a kernel advances in place. On a GPU it is a copy, which the host does not mirror."""
        key = op.name, op.seed, op.seed2  # The nodes of two branches may have one name.
        if key not in self.streams:
            stream = op.new_stream()
            self.streams.setdefault(key, self._keep(stream).copy() if self._keep else stream)
        return self.streams[key]

    def draft(self) -> "State":
        """Return a state that starts from a snapshot, so that it shows one moment whatever other threads do."""
        draft = State(self.value, self.assets, self._keep)
        draft.values = self.snapshot()
        return draft
