"""A Profile: where the time of a run goes."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from graphops.atomic import replacing
from graphops.runtime.inspection.text import aligned, counted, duration, listed, size

COST_COLUMNS = ("time", "share", "calls", "GFLOP/s", "bytes")
STEP_COLUMNS = (*COST_COLUMNS, "op", "node", "outputs", "fused with")


@dataclass(frozen=True)
class Cost:
    """What some nodes take in one run. `share` is their part of its time."""

    seconds: float
    share: float
    calls: float
    flops: float
    bytes: float

    @property
    def gflops_per_second(self) -> float:
        return self.flops / self.seconds / 1e9 if self.seconds else 0.0

    def cells(self) -> tuple[str, ...]:
        """Return the text for `COST_COLUMNS`."""
        rate = f"{self.gflops_per_second:.1f}" if self.flops else ""
        calls = f"{self.calls:,.1f}".removesuffix(".0")
        return duration(self.seconds), f"{self.share:.1%}", calls, rate, size(self.bytes) if self.bytes else ""


@dataclass(frozen=True)
class Step(Cost):
    """A node of the plan. It stands for the graph's node `name`, and also does the work of those it `absorbed`."""

    name: str
    type: str
    absorbed: tuple[str, ...]
    runs_as: str  # the op that the passes have made of it
    in_python: bool
    within: str | None  # the name of the loop or branch that runs it
    outputs: str  # their dtypes and shapes, when it first ran

    @property
    def label(self) -> str:
        return self.type + f" as {self.runs_as}" * (self.runs_as != self.type) + " in Python" * self.in_python

    def cells(self) -> tuple[str, ...]:
        """Return the text for `STEP_COLUMNS`."""
        return *super().cells(), self.label, self.name, self.outputs, listed(self.absorbed)


class Span(NamedTuple):
    """One call of a step, in seconds from the start of its run. That of a loop covers the steps within it."""

    step: Step
    start: float
    stop: float


@dataclass(frozen=True, repr=False)
class Profile:
    """The means of some `runs`, with the slowest `steps` first, and the `spans` of the last run.

    `seconds` is the time of a run: that of its steps, and the `overhead` of Python and of copying results.
    """

    steps: Sequence[Step]
    seconds: float
    overhead: float
    runs: int
    spans: Sequence[Span] = field(compare=False)

    @property
    def flops(self) -> float:
        return sum(step.flops for step in self.steps)

    def by_type(self) -> dict[str, Cost]:
        """Return the sums of the steps for each op type of the graph, the slowest first."""
        groups = defaultdict(list)
        for step in self.steps:
            groups[step.type].append((step.seconds, step.share, step.calls, step.flops, step.bytes))
        costs = {name: Cost(*map(sum, zip(*group, strict=True))) for name, group in groups.items()}
        return dict(sorted(costs.items(), key=lambda item: -item[1].seconds))

    def as_dict(self) -> dict[str, Any]:
        """Return all but the spans, in a form that `json` can write."""
        totals = {"seconds": self.seconds, "overhead": self.overhead, "runs": self.runs, "flops": self.flops}
        by_type = {name: _as_dict(cost) for name, cost in self.by_type().items()}
        return totals | {"steps": list(map(_as_dict, self.steps)), "by_type": by_type}

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the last run as a Chrome trace, which Perfetto and chrome://tracing open."""
        events = [
            {
                "ph": "X",
                "pid": 0,
                "tid": 0,
                "name": step.name,
                "cat": step.type,
                "ts": round(1e6 * start, 3),
                "dur": round(1e6 * (stop - start), 3),
                "args": {"op": step.label, "outputs": step.outputs, "fused with": listed(step.absorbed)},
            }
            for step, start, stop in self.spans
        ]
        with replacing(Path(path)) as file:
            file.write(json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}).encode())

    def summary(self) -> str:
        rate = f" at {self.flops / self.seconds / 1e9:,.2f} GFLOP/s" if self.flops else ""
        return (
            f"A run takes {duration(self.seconds)}{rate}, of which {duration(self.overhead)} is outside its"
            f" {counted(len(self.steps), 'step')} (the mean of {counted(self.runs, 'run')})."
        )

    def __str__(self) -> str:
        return "\n".join([*aligned([STEP_COLUMNS, *(step.cells() for step in self.steps)]), self.summary()])

    def __repr__(self) -> str:
        return f"<Profile of {counted(len(self.steps), 'step')}, {duration(self.seconds)}>"


def _as_dict(cost: Cost) -> dict[str, Any]:
    return asdict(cost) | {"gflops_per_second": cost.gflops_per_second}
