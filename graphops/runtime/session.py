"""A Session: a graph, its state, and the plans that have been made for it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Self, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

from graphops.cpu.compiler.loader import finish_compiling
from graphops.cpu.device import NEW_CPU
from graphops.passes.precision import Precision, PrecisionName
from graphops.passes.pruning.prune import prune
from graphops.runtime.context import Planning, Runner
from graphops.runtime.devices import open_device
from graphops.runtime.feeds import Feed
from graphops.runtime.inspection.explainer import explain
from graphops.runtime.inspection.explanation import Explanation
from graphops.runtime.inspection.profile import Profile
from graphops.runtime.inspection.profiler import measure
from graphops.runtime.inspection.recording import Recording
from graphops.runtime.inspection.warming import compile_all
from graphops.runtime.lru_cache import LruCache
from graphops.runtime.pickling import Belongings
from graphops.runtime.planning.plan import Plan
from graphops.runtime.requests import Request, Resolver, holds_nests
from graphops.runtime.shared_values import SharedValues
from graphops.runtime.state.values import State
from graphops.runtime.state.variables import Declarations, Initializers, Variables
from graphops.runtime.tape_budget import TapeBudget
from graphops.steps.device import Device
from ops_registry import (
    FailedPreconditionError,
    Graph,
    GraphOpsError,
    InvalidArgumentError,
    Operation,
)
from ops_registry.core import Array, nest
from ops_registry.core.limits.deadline import call_with_timeout

_Planned: TypeAlias = tuple[Plan, list[Feed]]
_Report = TypeVar("_Report")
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

    `device` is "cpu", or a GPU: "cuda", "cuda:1" and so on.
    `threads` is the most that one call uses; by default, the CPUs that affinity and cgroup limits allow.
    Results do not depend on it. `cache_bytes` bounds the memory that is kept for later calls: plans
    with their packed weights, and tapes. Without `optimize` nothing is folded, merged or fused, which
    helps to tell a kernel's fault from a rewrite's. `assets` is the one folder whose files the graph
    may read, such as the vocabulary of a table.

    With a `precision` of "int16" or "int8", the CPU multiplies by weights in those integers, which is faster and less
    exact. With "tf32", a GPU's large products and convolutions run on its tensor cores, with 10 bits of mantissa.
    `keep_float32` names the nodes, or scopes of nodes, that are to be left as they are.
    """

    def __init__(
        self,
        graph: Graph,
        device: str = "cpu",
        threads: int | None = None,
        *,
        cache_bytes: int = 1 << 30,
        optimize: bool = True,
        assets: str | os.PathLike[str] | None = None,
        precision: PrecisionName = "float32",
        keep_float32: Iterable[str] = (),
    ) -> None:
        if not isinstance(graph, Graph):
            raise InvalidArgumentError(f"a Session needs a Graph, not {graph!r}")
        if threads is not None and threads < 1:
            raise InvalidArgumentError(f"threads must be at least 1, not {threads}")
        rounding = Precision.checked(precision, keep_float32, graph)
        if precision == "tf32" and device == "cpu":
            raise InvalidArgumentError('precision="tf32" needs a GPU, such as device="cuda"')
        if precision in ("int16", "int8") and (device != "cpu" or not optimize):
            raise InvalidArgumentError(f'precision="{precision}" needs device="cpu" and optimize=True')
        self.graph, self.device, self.threads = graph, device, threads
        tapes = TapeBudget(int(cache_bytes * _TAPE_SHARE))
        self._plans: LruCache[_Planned] = LruCache(cache_bytes - tapes.limit)
        self.declarations, self._resolve = Declarations(graph), Resolver(graph)
        processor = self._new_device().in_precision(rounding)
        self._keep = None if processor is processor.host else processor.keep
        planning = partial(Planning, processor, tapes, SharedValues(), optimize, self.declarations.of)
        folder = None if assets is None else Path(assets).resolve()
        self.initializers = Initializers(folder, self._keep, partial(_run_initializer, planning))
        self.planning = planning(self.initializers.has_value, rounding)
        self._start({})
        self.on_release: object = None  # It goes with the last of this session and its clones.

    def _start(self, values: Mapping[str, Array]) -> None:
        self.state = State(self.initializers.value, self.initializers.state.assets, keep=self._keep)
        self.state.update(values)
        self.variables = Variables(self.declarations, self.state)
        self._closed = False
        self._runners: WeakKeyDictionary[object, list[Runner]] = WeakKeyDictionary()  # by callable, for `close`

    def run(
        self,
        fetches: Any,
        feeds: Mapping[Any, object] | None = None,
        *,
        timeout: float | None = None,
        keep_on_device: bool = False,
    ) -> Any:
        """Return the values of `fetches`: tensors, ops or their names, in any nest of lists and dicts.

        An op gives its one output, a named tuple of several, or None. Feeds are never written, and
        results are the caller's to keep. A run makes all of its updates or, if it fails, none.
        A key of `feeds` may be a tuple or a record of tensors, such as an LstmState, with a value of its form.
        With `keep_on_device`, a GPU's results are DeviceArrays, which stay there.
        """
        if timeout is not None:
            return call_with_timeout(timeout, lambda: self.run(fetches, feeds, keep_on_device=keep_on_device))
        request, values = self._resolve(fetches, {} if feeds is None else feeds)
        plan, fed = self._plan(request)
        return request.assemble(self._runner(plan, keep_on_device)(list(map(Feed.accept, fed, values)), self.state))

    def make_callable(
        self, fetches: Any, feeds: Sequence[Any] = (), *, keep_on_device: bool = False
    ) -> Callable[..., Any]:
        """Return a function from a value for each of `feeds` to `fetches`, with little overhead."""
        if not isinstance(feeds, list | tuple):
            raise InvalidArgumentError(f"feeds must be a list of tensors or names, not {feeds!r}")
        if holds_nests(feeds):
            form = tuple(feeds)
            flat = self.make_callable(fetches, list(nest.leaves(form)), keep_on_device=keep_on_device)
            return lambda *values, timeout=None: flat(*nest.at_leaves(form, values), timeout=timeout)
        request = Request.of(self.graph, fetches, feeds)
        plan, fed = self._plan(request)
        runner, state = [self._runner(plan, keep_on_device)], self.state
        tensors, assemble, accept = request.key[0], request.assemble, Feed.accept

        def function(*values: object, timeout: float | None = None) -> Any:
            if len(values) != len(fed):
                raise InvalidArgumentError(
                    f"expected a value for each of {[t.name for t in tensors]}, but got {len(values)}"
                )
            if timeout is None:
                return assemble(runner[0](list(map(accept, fed, values)), state))
            return call_with_timeout(timeout, lambda: assemble(runner[0](list(map(accept, fed, values)), state)))

        self._runners[function] = runner
        return function

    def profile(
        self, fetches: Any, feeds: Mapping[Any, object] | None = None, *, runs: int = 10, timeout: float | None = None
    ) -> Profile:
        """Return the time, the arithmetic and the bytes of each step of `run`, as means over `runs` runs.

        One more run comes first, so that compiling, planning and tracing do not count. All are made on a
        clone: this session's variables and random streams stay as they are. `timeout` is for all together.
        """
        if runs < 1:
            raise InvalidArgumentError(f"runs must be at least 1, not {runs}")
        return call_with_timeout(timeout, lambda: self._inspect(partial(measure, runs=runs), fetches, feeds, True))

    def explain(
        self, fetches: Any, feeds: Mapping[Any, object] | None = None, *, timeout: float | None = None
    ) -> Explanation:
        """Return a printable account of how `run` would compute `fetches`. It takes one run, on a clone.

        >>> import graphops
        >>> with graphops.Graph() as graph:
        ...     words = graphops.placeholder("string", [None], name="words")
        ...     numbers = graphops.ops.StringToNumber(words, name="numbers")
        >>> print(graphops.Session(graph).explain(numbers, {words: ["1", "2"]}))
        In Python
          StringToNumber  numbers  float32[2]  it works on strings
        In all: 1 segment, 0 nodes on kernels, 1 in Python, and an arena of 0 B.
        """
        return call_with_timeout(timeout, lambda: self._inspect(explain, fetches, feeds, False))

    def warm_up(self, fetches: Any, feeds: Sequence[Any] = ()) -> list[GraphOpsError]:
        """Plan a request with all of its branches and loops, which compiles their kernels. It needs no values.

        A function that cannot be planned fails only the runs that reach it, so its error is returned.
        """
        plan, _ = self._plan(Request.of(self.graph, fetches, nest.leaves(list(feeds))))
        return compile_all(plan)

    def clone(self) -> Self:
        """Return a session that starts from this one's values and goes its own way.

        The two share plans, and each value until one of them updates it. Random streams start anew.
        """
        self._check_open()
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        clone._start(self.state.snapshot())
        return clone

    def _clone_onto(self, graph: Graph, precision: Precision | None = None) -> Self:
        """Return a clone that runs a copy of the graph. It knows its variables by name, so they serve the copy too."""
        clone = self.clone()
        clone.graph, clone._resolve = graph, Resolver(graph)
        if precision:
            device = self.planning.device.in_precision(precision)
            clone.planning = replace(self.planning, device=device, precision=precision)
            clone._plans = LruCache(self._plans.limit)
        return clone

    def _clone_for(self, device: Device) -> Self:
        """Return a clone that plans anew for another instruction set, or for another number of threads."""
        clone = self._clone_onto(self.graph, self.planning.precision)
        clone.planning = replace(clone.planning, device=device, shared=SharedValues())
        return clone

    def reset(self) -> None:
        """Put variables, tables and random streams back as they were when the session was made or loaded."""
        self.state.clear()

    @property
    def precision(self) -> PrecisionName:
        """The form in which it multiplies matrices."""
        return self.planning.precision.name

    @property
    def cached_bytes(self) -> int:
        """An estimate of the memory that plans and tapes now hold."""
        return self._plans.nbytes + self.planning.tapes.nbytes

    def close(self) -> None:
        """Free the plans, the working memory and the weights from a model's files, but for what clones still use.

        The variables can still be read if they exist nowhere else: if one has changed, or came from an initializer.
        """
        self._closed, self._plans = True, LruCache(0)
        for runner in list(self._runners.values()):
            runner[0] = _refuse_closed
        self.planning.device.release()
        with self.state.lock:
            if (
                self.graph.source is not None
                and not self.initializers.has_run
                and self.state.is_unchanged_from(self.initializers.state)
            ):
                self.initializers = Initializers(None, None, _refuse_closed)
                self.planning = replace(self.planning, has_value=_refuse_closed)
                self.state.first_value = _refuse_closed
                self.state.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A session arrives in another process as a clone would start, and plans anew there."""
        self._check_open()
        cache_bytes = self._plans.limit + self.planning.tapes.limit
        rounding: dict[str, Any] = {"precision": self.precision, "keep_float32": self.planning.precision.kept}
        make = partial(type(self), cache_bytes=cache_bytes, optimize=self.planning.optimize, **rounding)
        belongings = Belongings.of(self.state, self.declarations, self.initializers)
        return make, (self.graph, self.device, self.threads), belongings

    def __setstate__(self, belongings: Belongings) -> None:
        belongings.give_first_values(self.initializers)
        self._start(belongings.values)

    def __repr__(self) -> str:
        rounding = f" in {self.precision}" * (self.precision != "float32")
        return f"<Session of {self.graph!r} on {self.device}{rounding}{', closed' * self._closed}>"

    def _new_device(self) -> Device:
        return open_device(self.device, NEW_CPU.get()(self.threads))

    def _runner(self, plan: Plan, keep_on_device: bool) -> Runner:
        if self._keep is None:
            return plan.run
        run, deliver = plan.run, self.planning.device.deliver
        return lambda arrays, state: deliver(run(arrays, state), keep_on_device)

    def _check_open(self) -> None:
        if self._closed:
            _refuse_closed()

    def _inspect(
        self, look: Callable[..., _Report], fetches: Any, feeds: Mapping[Any, object] | None, times_tapes: bool
    ) -> _Report:
        state = self.clone().state
        request, values = self._resolve(fetches, {} if feeds is None else feeds)
        accept, computation = self.planning.device.accept, prune(*request.key)
        arrays = [Feed(tensor, accept).accept(value) for tensor, value in zip(request.key[0], values, strict=True)]
        with closing(Recording(computation, self.planning, times_tapes)) as recording:
            return look(recording, arrays, state)

    def _plan(self, request: Request) -> _Planned:
        self._check_open()
        planned = self._plans.get(key := request.key)
        if planned is None:
            planned = Plan(prune(*key), self.planning), [Feed(tensor, self.planning.device.accept) for tensor in key[0]]
            self._plans.put(key, planned, planned[0].nbytes)
            finish_compiling()
        return planned


def _refuse_closed(*arguments: object) -> NoReturn:
    raise FailedPreconditionError("the session is closed")


def _run_initializer(planning: Callable[..., Planning], target: Operation, initializers: Initializers) -> None:
    Plan(prune((), (), [target]), planning(initializers.has_value)).run([], initializers.state)
