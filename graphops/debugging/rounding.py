"""Measuring what a session in integers loses and gains, against itself in float32."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from timeit import timeit
from typing import Any, NamedTuple

import numpy as np

from graphops.debugging.comparing import check_comparable
from graphops.debugging.differences import Discrepancy
from graphops.debugging.watching import Sighting, request_of, watch
from graphops.passes.precision import FLOAT32
from graphops.runtime.session import Session
from ops_registry import InvalidArgumentError, Tensor
from ops_registry.core import Array
from ops_registry.core.function import FunctionBody

_FEWEST_ROUNDS, _TIMING_SECONDS = 3, 0.5


class NodeLoss(NamedTuple):
    """The relative error that a node makes by itself, on the inputs that it has in float32.

    Its `name` is the one that `explain` shows, and that `keep_float32` takes.
    """

    name: str
    type: str
    error: float


@dataclass(frozen=True)
class PrecisionLoss:
    """The relative error of each output, by its tensor's name, and the `nodes` in integers, the worst first.

    `rounded` counts the products in integers. `seconds` and `float32_seconds` are the median times of a call.
    """

    errors: dict[str, float]
    nodes: list[NodeLoss]
    rounded: int
    seconds: float
    float32_seconds: float

    @property
    def speed_up(self) -> float:
        return self.float32_seconds / self.seconds


def precision_loss(session: Session, fetches: Any, feeds: Mapping[Any, object] | None = None) -> PrecisionLoss:
    """Run a request on clones of a session, in its precision and in float32.

    A float's relative error is a ratio of 2-norms. That of any other output is the share of its elements that differ.
    """
    if session.precision == "float32":
        raise InvalidArgumentError('there is no loss to measure without a precision other than "float32"')
    region, arrays = request_of(session.graph, fetches, feeds)
    check_comparable(region)
    exact, wanted = session._clone_onto(session.graph, FLOAT32), [list(region.outputs), list(region.targets)]
    results = zip(region.outputs, *(s.clone().run(wanted, arrays)[0] for s in (session, exact)), strict=True)
    errors = {tensor.name: Discrepancy.of(actual, expected).relative for tensor, actual, expected in results}
    kinds = [node.type for node in session.explain(wanted, arrays).nodes if node.precision and node.runs == "kernel"]
    nodes = _node_losses(session, exact, region, arrays, set(kinds)) if kinds else []
    return PrecisionLoss(errors, nodes, len(kinds), *_median_seconds([session, exact], wanted, arrays))


def _node_losses(
    session: Session, exact: Session, region: FunctionBody, feeds: Mapping[Tensor, Array], kinds: set[str]
) -> list[NodeLoss]:
    """Each rounded result is measured and then replaced by that in float32, so that no node inherits an error."""
    seen: dict[tuple[str, int, int], Array] = {}
    totals = defaultdict[tuple[str, str], Discrepancy](Discrepancy)

    def keep(sighting: Sighting) -> None:
        seen[sighting.key] = sighting.value.copy()

    def correct(sighting: Sighting) -> Array | None:
        if (expected := seen.pop(sighting.key, None)) is not None:
            totals[sighting.origin.name, sighting.origin.type] += Discrepancy.of(sighting.value, expected)
        return expected

    for watched, observe in ((exact, keep), (session, correct)):
        watch(watched, region, feeds, lambda tensor: tensor.op.type in kinds, observe)
    losses = [NodeLoss(*node, total.relative) for node, total in totals.items() if total.relative]
    return sorted(losses, key=lambda loss: -loss.error)


def _median_seconds(sessions: Sequence[Session], fetches: Any, feeds: Mapping[Tensor, Array]) -> list[float]:
    """The sessions take turns, so that a busy machine slows both."""
    calls = [partial(session.clone().make_callable(fetches, list(feeds)), *feeds.values()) for session in sessions]
    rounds, end = list[list[float]](), perf_counter() + _TIMING_SECONDS
    while len(rounds) < _FEWEST_ROUNDS or perf_counter() < end:
        rounds.append([timeit(call, number=1) for call in calls])
    return list(map(float, np.median(rounds, 0)))
