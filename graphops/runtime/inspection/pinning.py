"""Telling which of a segment's sizes are free, and which cost a new trace for each of their values."""

from collections.abc import Iterator, Sequence

from graphops.runtime.planning.tracing import TapeSegment
from graphops.steps.trace import Trace
from ops_registry.core.sizes import TracedSize
from ops_registry.core.sizes.operators import REQUIRE_EQUAL


def free_and_pinned(segment: TapeSegment, inputs: Sequence[str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """Name the sizes that are free in some trace, and those that one has pinned, with the node that did so.

    `inputs` are the names of the segment's inputs. Sizes that the graph declares are neither, and nor are 0 and 1.
    """
    free: dict[str, None] = {}
    pinned: dict[str, str] = {}
    for trace in (tape.trace for tape in segment.tapes):
        names = dict(_input_sizes(trace, inputs))
        free |= {name: None for number, name in names.items() if not trace.sizes.sizes[number].is_pinned}
        pinned |= {name: "" for name, given in zip(inputs, trace.inputs, strict=True) if given.fixed is not None}
        for number, asker in trace.sizes.askers.items():
            factors = _pinned_by(trace.sizes.sizes[number])
            if asker and names.keys() >= set(factors):
                pinned = {names[factor]: asker for factor in factors} | pinned
    return tuple(name for name in free if name not in pinned), pinned


def _input_sizes(trace: Trace, inputs: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and a name of each size that a call supplies. The elements of a tensor share its name."""
    for name, given in zip(inputs, trace.inputs, strict=True):
        for axis, size in enumerate(given.sizes):
            assert isinstance(size, TracedSize)
            yield size.number, f"{name}.shape[{axis}]" if axis < given.buffer.rank else name


def _pinned_by(guard: TracedSize) -> list[int]:
    """Return the numbers of the sizes in a polynomial that a guard holds to one value, other than 0 or 1."""
    if guard.operator != REQUIRE_EQUAL or isinstance(guard.right, TracedSize) or guard.right in (0, 1):
        return []
    return [factor for factors, _ in guard.left.terms for factor in factors]
