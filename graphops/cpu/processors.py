"""How many processors this process may keep busy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path


def usable_processors(root: Path = Path("/")) -> int:
    """Count those of its affinity mask, or fewer if a control group allows it less time than that."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *map(ceil, _quotas(root))])


def _quotas(root: Path) -> Iterator[float]:
    """Yield the quota, in processors, of each group that the process is in or under."""
    try:
        memberships = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return
    for _, controllers, path in memberships:
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError):
                folder = root / "sys/fs/cgroup" / controllers / level
                quota, period = " ".join((folder / name).read_text() for name in files).split()
                if quota.isdecimal():  # and not "max" or -1
                    yield int(quota) / int(period)
