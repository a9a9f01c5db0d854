"""How much memory the process can have.

Linux grants more than it has, and kills the process that touches it. So a large array is asked for here first.
"""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import NamedTuple

from ops_registry.core.dtypes import Array
from ops_registry.core.errors import ResourceExhaustedError
from ops_registry.core.limits.control_groups import group_folders
from ops_registry.core.scope import Origin
from ops_registry.core.spec import Spec

LARGE_BYTES = 1 << 26  # Asking takes under a hundredth of the time that it takes to fill this much.
MAX_BYTES = 1 << 46  # more than any machine has, and far from overflowing an address

_SECONDS_TO_FILL = 0.005
_ROOT = Path("/")
_PROCESS_LIMITS = {"Max address space": "VmSize", "Max data size": "VmData"}  # and what counts against each
_GROUP_FILES = [  # In each version: the limit, the use, and the prefix of the statistics that include subgroups.
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


class Limit(NamedTuple):
    holder: str
    total: int
    free: int


def require_memory(nbytes: int, what: object, *, now: bool = True) -> None:
    """Refuse `what` unless its bytes are free `now`, or else unless they ever could be."""
    for holder, total, free in _limits() if nbytes >= LARGE_BYTES else ():
        if nbytes > (free if now else total):
            has = f"{max(free, 0):,} of {total:,} free" if now else f"only {total:,}"
            raise ResourceExhaustedError(f"{what} needs {nbytes:,} bytes of memory, but {holder} has {has}")


def is_addressable(spec: Spec) -> bool:
    """Return whether an array could exist. Even an empty one has strides, which must not overflow."""
    return prod(filter(None, spec.shape or ())) * spec.dtype.itemsize <= MAX_BYTES


def require_array(spec: Spec, *, now: bool = True) -> None:
    """Refuse an array that does not fit."""
    if not is_addressable(spec):
        raise ResourceExhaustedError(f"{spec} is too large for any memory")
    require_memory((spec.size or 0) * spec.dtype.itemsize, spec, now=now)


def check_fits_in_memory(spec: Spec, origin: Origin, *, now: bool = True) -> None:
    """Refuse a node's tensor that the host has no memory for: `now`, or else even with all of it free."""
    try:
        require_array(spec, now=now)
    except ResourceExhaustedError as error:
        raise origin.blame(error) from None


def checked_copy(array: Array) -> Array:
    if array.nbytes >= LARGE_BYTES:
        require_memory(array.nbytes, f"a copy of {Spec(array.dtype, array.shape)}")
    return array.copy()


class GrowthWatch:
    """Refuses to go on with a loop that takes memory in steps too small to be checked, once little is left."""

    def __init__(self) -> None:
        self._due, self._free = 0.0, -1

    def check(self, origin: Origin) -> None:
        """Call this at each step. It looks only as often as LARGE_BYTES could have been filled."""
        if (now := time.monotonic()) >= self._due:
            if self._due:
                holder, total, free = min(_limits(), key=lambda limit: limit.free)
                if free < min(LARGE_BYTES, self._free):
                    problem = f"its loop keeps taking memory, but {holder} has {max(free, 0):,} of {total:,} free"
                    raise origin.blame(ResourceExhaustedError(problem))
                self._free = free
            self._due = now + _SECONDS_TO_FILL


def _limits() -> Iterator[Limit]:
    for read in (_process_limits, _group_limits, _machine_limit):
        with suppress(OSError, KeyError):  # Other systems do not tell, and refuse an allocation themselves.
            yield from read()
    yield Limit("an address space", MAX_BYTES, MAX_BYTES)


def _process_limits() -> Iterator[Limit]:
    limits = _numbers("proc/self/limits")
    for name in _PROCESS_LIMITS.keys() & limits.keys():
        used = 1024 * _numbers("proc/self/status")[_PROCESS_LIMITS[name]]
        yield Limit("the process's limit", limits[name], limits[name] - used)


def _group_limits() -> Iterator[Limit]:
    """Cached files count as a group's use, but give way."""
    for folder in group_folders(_ROOT, "memory"):
        for limit_file, use_file, prefix in _GROUP_FILES:
            with suppress(OSError, ValueError):  # The limit may be "max".
                total, used = (int((folder / name).read_text()) for name in (limit_file, use_file))
                statistics = _numbers(folder / "memory.stat") if total < MAX_BYTES else {}
                cached = sum(statistics.get(prefix + name, 0) for name in ("active_file", "inactive_file"))
                yield Limit("the control group", total, total - used + cached)


def _machine_limit() -> Iterator[Limit]:
    kib = _numbers("proc/meminfo")
    yield Limit(
        "the machine", 1024 * (kib["MemTotal"] + kib["SwapTotal"]), 1024 * (kib["MemAvailable"] + kib["SwapFree"])
    )


def _numbers(file: str | Path) -> dict[str, int]:
    """Return the number on each line that has a label and then a number."""
    lines = re.findall(rb"^(\w+(?: [a-z]+)*):?[ \t]+(\d+)", (_ROOT / file).read_bytes(), re.MULTILINE)
    return {label.decode(): int(number) for label, number in lines}
