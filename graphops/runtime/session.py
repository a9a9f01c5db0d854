"""A Session: a graph, its state, and the plans that have been made for it."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from graphops.cpu.device import Cpu
from graphops.cpu.tape import Tape
from graphops.runtime.bounded import BoundedCache
from graphops.runtime.plan import Plan
from graphops.runtime.requests import Fetches, resolve_feeds
from graphops.runtime.state import Initializers, State, Variables
from ops_registry import FailedPreconditionError, Graph, InvalidArgumentError, Tensor, UnimplementedError
from ops_registry.core import Array

_TAPE_SHARE = 1 / 16  # of the cache; tapes have their own part so that they never evict a plan


class Session:
    """Runs a graph, from any number of threads at once. The graph may keep growing.

    >>> import graphops
    >>> with graphops.Graph() as graph:
    ...     x = graphops.placeholder("float32", [None], name="x")
    ...     y = x * x + 1
    >>> with graphops.Session(graph) as session:
    ...     session.run({"y": y}, {"x": [1, 2]})
    {'y': array([2., 5.], dtype=float32)}

    `threads` is the most that one call may use; the kernels now use one. `cache_bytes` bounds the
    memory that is kept for later calls: plans with their packed weights, and tapes. Without `optimize`
    nothing is folded or merged, which helps to tell a kernel's fault from a rewrite's.
    """

    def __init__(
        self,
        graph: Graph,
        device: str = "cpu",
        threads: int | None = None,
        *,
        cache_bytes: int = 1 << 30,
        optimize: bool = True,
    ) -> None:
        if not isinstance(graph, Graph):
            raise InvalidArgumentError(f"a Session needs a Graph, not {graph!r}")
        if str(device).partition(":")[0] == "cuda":
            raise UnimplementedError(f"graphops has no kernels for the device {device!r}")
        if device != "cpu":
            raise InvalidArgumentError(f"device must be 'cpu', not {device!r}")
        if threads is not None and threads < 1:
            raise InvalidArgumentError(f"threads must be at least 1, not {threads}")
        self.graph, self.device, self.threads = graph, device, threads
        self._cpu, self._optimize = self._new_device(), optimize
        self._tapes: BoundedCache[Tape] = BoundedCache(int(cache_bytes * _TAPE_SHARE))
        self._plans: BoundedCache[Plan] = BoundedCache(cache_bytes - self._tapes.limit)
        self._state = State(Initializers(self._compute).state.value)
        self._closed = False
        self.variables = Variables(graph, self._state)

    def run(self, fetches: Any, feeds: Mapping[Any, object] | None = None, *, timeout: float | None = None) -> Any:
        """Return the values of `fetches`: tensors, ops or their names, in any nest of lists and dicts.

        An op gives its one output, a named tuple of several, or None. Feeds are never written, and
        results are the caller's to keep. A run that fails or is interrupted changes no variable.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        feeds = {} if feeds is None else feeds
        wanted = Fetches(self.graph, fetches)
        plan = self._plan(wanted, resolve_feeds(self.graph, feeds))
        return wanted.assemble(plan.run(list(feeds.values()), self._state, deadline))

    def make_callable(self, fetches: Any, feeds: Sequence[Any] = ()) -> Callable[..., Any]:
        """Return a function from a value for each of `feeds` to `fetches`, with little overhead."""
        if not isinstance(feeds, list | tuple):
            raise InvalidArgumentError(f"feeds must be a list of tensors or names, not {feeds!r}")
        wanted, fed = Fetches(self.graph, fetches), resolve_feeds(self.graph, feeds)
        run, assemble, state, count = self._plan(wanted, fed).run, wanted.assemble, self._state, len(fed)

        def call(*values: object, timeout: float | None = None) -> Any:
            if len(values) != count or self._closed:
                self._check_open()
                raise InvalidArgumentError(
                    f"expected a value for each of {[t.name for t in fed]}, but got {len(values)}"
                )
            return assemble(run(values, state, None if timeout is None else time.monotonic() + timeout))

        return call

    @property
    def cached_bytes(self) -> int:
        """An estimate of the memory that plans and tapes now hold."""
        return self._plans.nbytes + self._tapes.nbytes

    def close(self) -> None:
        """Release plans and working memory. The variables can still be read."""
        self._closed = True
        self._plans.clear()
        self._tapes.clear()
        self._cpu.arenas.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Session of {self.graph!r} on {self.device}{', closed' * self._closed}>"

    def _new_device(self) -> Cpu:
        return Cpu()

    def _check_open(self) -> None:
        if self._closed:
            raise FailedPreconditionError("the session is closed")

    def _plan(self, fetches: Fetches, feeds: tuple[Tensor, ...]) -> Plan:
        self._check_open()
        key = (feeds, tuple(fetches.tensors), tuple(fetches.targets))
        plan = self._plans.get(key)
        if plan is None:
            plan = self._new_plan(*key)
            self._plans.put(key, plan, plan.nbytes)
        return plan

    def _new_plan(self, feeds: Sequence[Tensor], fetches: Sequence[Tensor], targets: Sequence[Any]) -> Plan:
        return Plan(feeds, fetches, targets, self._cpu, self._tapes, self.variables.declared, self._optimize)

    def _compute(self, tensor: Tensor, state: State) -> Array:
        return self._new_plan((), [tensor], ()).run((), state, None)[0]
