"""How many processors this process may keep busy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path

from ops_registry.core.limits.control_groups import group_folders


def usable_processors(root: Path = Path("/")) -> int:
    """Count those of its affinity mask, or fewer if a control group allows it less time than that."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *map(ceil, _quotas(root))])


def _quotas(root: Path) -> Iterator[float]:
    """Yield the quota, in processors, of each group that the process is in or under."""
    for folder in group_folders(root, "cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # in version 2, and in version 1
            with suppress(OSError, ValueError):
                quota, period = " ".join((folder / name).read_text() for name in files).split()
                if quota.isdecimal():  # and not "max" or -1
                    yield int(quota) / int(period)
