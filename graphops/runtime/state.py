"""What a Session keeps between runs: the values of variables, and random streams."""

import threading
from collections.abc import Callable, Iterator, Mapping

from graphops.runtime.segments import constant_value
from ops_registry import FailedPreconditionError, Graph, InvalidArgumentError, Tensor, Variable, ops
from ops_registry.core import Array, shapes
from ops_registry.core.arrays import as_array
from ops_registry.core.errors import not_found
from ops_registry.random import Random


class State:
    """A value is never changed in place, and neither is `values`: an update replaces both.

    So a run that reads `values` once sees all variables as of one moment, without a lock.
    A run that updates them holds `lock`.
    """

    def __init__(self, first_value: Callable[[ops.VarHandleOp], Array]) -> None:
        self.values: dict[str, Array] = {}
        self.lock = threading.RLock()
        self._streams: dict[str, Array] = {}
        self._first_value = first_value

    def value(self, handle: ops.VarHandleOp) -> Array:
        with self.lock:
            if handle.variable_name not in self.values:
                self.update({handle.variable_name: self._first_value(handle)})
            return self.values[handle.variable_name]

    def update(self, values: Mapping[str, Array]) -> None:
        with self.lock:
            self.values = {**self.values, **values}

    def stream(self, op: Random) -> Array:
        if op.name not in self._streams:
            self._streams.setdefault(op.name, op.new_stream())
        return self._streams[op.name]


class Initializers:
    """Computes the first value of each variable, when it is first needed.

    An initializer that reads another variable sees that one's first value, whatever has happened since.
    """

    def __init__(self, compute: Callable[[Tensor, State], Array]) -> None:
        self.state = State(self._first_value)
        self._compute = compute
        self._started: set[str] = set()

    def _first_value(self, handle: ops.VarHandleOp) -> Array:
        name, initializer = handle.variable_name, handle.initializer
        if initializer is None or name in self._started:
            problem = "has no initializer" if initializer is None else "has an initializer that reads it"
            raise handle.origin.blame(
                FailedPreconditionError(f"the variable {name!r} {problem}: assign it a value first")
            )
        source = initializer.value
        self._started.add(name)
        try:
            value = constant_value(source.op) if isinstance(source.op, ops.Const) else self._compute(source, self.state)
        finally:
            self._started.remove(name)
        return _fitted(value, handle)


class Variables(Mapping[str, Array]):
    """A session's variables, by name or by Variable. Reading and setting both copy."""

    def __init__(self, graph: Graph, state: State) -> None:
        self._graph, self._state = graph, state
        self._handles: dict[str, ops.VarHandleOp] = {}
        self._graph_size = 0

    def handles(self) -> dict[str, ops.VarHandleOp]:
        """Return the first handle of each variable in the graph."""
        if (size := len(self._graph)) != self._graph_size:
            handles: dict[str, ops.VarHandleOp] = {}
            for op in self._graph:
                if isinstance(op, ops.VarHandleOp):
                    handles.setdefault(op.variable_name, op)
            self._handles, self._graph_size = handles, size
        return self._handles

    def declared(self, copy: ops.VarHandleOp) -> ops.VarHandleOp:
        """Return the graph's own handle for the variable that a plan's copy of one names."""
        handle = self.handles()[copy.variable_name]
        copy.check_same_variable(handle)
        return handle

    def _handle(self, key: str | Tensor) -> ops.VarHandleOp:
        if isinstance(key, Tensor) and not (isinstance(key, Variable) and key.graph is self._graph):
            raise InvalidArgumentError(f"{key!r} is not a variable of this session's graph")
        name = key.handle.variable_name if isinstance(key, Variable) else str(key)
        if name not in self.handles():
            raise not_found("variable", name, self.handles())
        return self.handles()[name]

    def __getitem__(self, key: str | Tensor) -> Array:
        return self._state.value(self._handle(key)).copy()

    def __setitem__(self, key: str | Tensor, value: object) -> None:
        handle = self._handle(key)
        self._state.update({handle.variable_name: _fitted(value, handle).copy()})

    def __contains__(self, key: object) -> bool:
        return (key.handle.variable_name if isinstance(key, Variable) else key) in self.handles()

    def __iter__(self) -> Iterator[str]:
        return iter(self.handles())

    def __len__(self) -> int:
        return len(self.handles())

    def __repr__(self) -> str:
        return f"<Variables {', '.join(self)}>"


def _fitted(value: object, handle: ops.VarHandleOp) -> Array:
    try:
        array = as_array(value, handle.dtype)
        shapes.merge("the shapes of the variable and of its value", handle.shape, array.shape)
    except InvalidArgumentError as error:
        raise handle.origin.blame(error) from None
    return array
