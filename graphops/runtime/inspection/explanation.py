"""An Explanation: what the plan for a request consists of, and why."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from graphops.runtime.inspection.text import aligned, counted, listed, printable, size
from graphops.steps.printing import indented

_HEADINGS = {
    "hoisted": "Hoisted invariants, computed again only when the values that they read change",
    "body": "Every run",
    "updates": "Updates of variables in place",
}


@dataclass(frozen=True)
class Node:
    """A node of the plan. It stands for the graph's node `name`, and also does the work of those it `absorbed`.

    It `runs` as native kernels, as a view that costs nothing, in a tape's size program ("binding"),
    or in Python, for the `reason` given. It has a `precision` if it multiplies floats in integers, or in tf32.
    """

    name: str
    type: str
    absorbed: tuple[str, ...]
    runs_as: str  # the op that the passes have made of it
    runs: Literal["kernel", "view", "binding", "Python"]
    outputs: str  # their dtypes and shapes, when it first ran
    reason: str
    functions: Mapping[str, "Explanation | None"]  # of a loop or a branch; None for one that did not run
    precision: str = ""

    def cells(self) -> tuple[str, ...]:
        notes = ["a view" * (self.runs == "view"), self.precision and f"in {self.precision}", self.reason]
        notes.append(f"fused with {listed(self.absorbed)}" if self.absorbed else "")
        label = self.type + f" as {self.runs_as}" * (self.runs_as != self.type)
        return label, self.name, self.outputs, "; ".join(note for note in notes if note)


@dataclass(frozen=True)
class Segment:
    """Nodes that run together, in Python, as one tape, or as loops, branches and lists of the program itself.

    Only a tape has `traces`. The values of `shaped_by` decide its shapes. A trace serves many values of the sizes that
    are `free`, but just one of those that are `pinned`, each of which is given with the node that pinned it.

    If it is `beside_gpu`, a tape runs on the GPU and Python on the CPU. The results of the nodes `copied` then come
    from the other side.
    """

    phase: str  # "hoisted", "body", "updates", or "subgraph" within a loop or a branch
    in_python: bool
    nodes: Sequence[Node]
    arena_bytes: int = 0
    shaped_by: tuple[str, ...] = ()
    beside_gpu: bool = False
    copied: tuple[str, ...] = ()
    traces: int = 0
    free: tuple[str, ...] = ()
    pinned: Mapping[str, str] = field(default_factory=dict)

    def lines(self) -> Iterator[str]:
        if not (self.in_python or self.traces):
            yield from self._node_lines()
            return
        arena = f" with an arena of {size(self.arena_bytes)}" * bool(self.arena_bytes)
        key = f", shaped by the values of {listed(self.shaped_by)}" * bool(self.shaped_by)
        traces = f", traced {self.traces:,} times" * (self.traces > 1)
        host, tape = ("On the CPU", "A tape on the GPU") if self.beside_gpu else ("In Python", "A tape")
        if self.copied:
            yield f"Copied to the {'CPU' if self.in_python else 'GPU'}: {listed(self.copied)}"
        yield host if self.in_python else f"{tape}{arena}{key}{traces}"
        yield from indented(self._node_lines())

    def _node_lines(self) -> Iterator[str]:
        if self.free:
            yield f"Free sizes: {listed(self.free)}"
        if pinned := [name + f" by {node}" * bool(node) for name, node in self.pinned.items()]:
            yield f"Pinned, so that each value costs a trace: {listed(pinned)}"
        if early := [node.name for node in self.nodes if node.runs == "binding"]:
            yield f"For shapes only: {listed(list(dict.fromkeys(early)))}"
        shown = [node for node in self.nodes if node.runs != "binding"]
        for node, line in zip(shown, aligned(node.cells() for node in shown), strict=True):
            yield line
            for name, function in node.functions.items():
                yield f"  {name}:{'' if function else ' did not run'}"
                yield from indented(function.lines() if function else (), 2)


@dataclass(frozen=True, repr=False)
class Explanation:
    """The `segments` of a plan, in the order they run. `folded` names the nodes that have become constants.

    `steps` is the text of the whole step list, with each trace and its guards. That of a subgraph is empty.
    """

    segments: Sequence[Segment]
    folded: tuple[str, ...]
    constant_bytes: int
    steps: str = ""

    def all_segments(self) -> Iterator[Segment]:
        """Yield the segments, and after each those of its loops and branches."""
        for segment in self.segments:
            yield segment
            for function in (function for node in segment.nodes for function in node.functions.values() if function):
                yield from function.all_segments()

    @property
    def nodes(self) -> list[Node]:
        """All nodes, those in loops and branches too."""
        return [node for segment in self.all_segments() for node in segment.nodes]

    @property
    def in_python(self) -> list[Node]:
        return [node for node in self.nodes if node.runs == "Python"]

    @property
    def arena_bytes(self) -> int:
        """The working memory of a call, since its tapes use one arena in turn. Results are not part of it."""
        return max((segment.arena_bytes for segment in self.all_segments()), default=0)

    def lines(self) -> Iterator[str]:
        if self.constant_bytes:
            folded = f", computed once from {listed(self.folded)}" * bool(self.folded)
            yield f"Constants of {size(self.constant_bytes)}{folded}"
        for phase, segments in groupby(self.segments, lambda segment: segment.phase):
            lines = (line for segment in segments for line in segment.lines())
            is_alone = self.segments[0].phase == self.segments[-1].phase
            yield from lines if is_alone and phase in ("body", "subgraph") else (_HEADINGS[phase], *indented(lines))

    def summary(self) -> str:
        segments = sum(segment.in_python or segment.traces > 0 for segment in self.all_segments())
        kernels = sum(node.runs == "kernel" for node in self.nodes)
        return (
            f"{counted(segments, 'segment')}, {counted(kernels, 'node')} on kernels,"
            f" {len(self.in_python):,} in Python, and an arena of {size(self.arena_bytes)}"
        )

    def __str__(self) -> str:
        return "\n".join(map(printable, [*self.lines(), f"In all: {self.summary()}."]))

    def __repr__(self) -> str:
        return f"<Explanation of {self.summary()}>"
