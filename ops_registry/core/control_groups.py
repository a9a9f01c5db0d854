"""Linux's control groups, by which a container limits a process's memory and time."""

from collections.abc import Iterator
from pathlib import Path


def group_folders(root: Path) -> Iterator[Path]:
    """Yield the folder of each group that the process is in or under. Inside a container, some do not exist."""
    try:
        memberships = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return
    for _, controllers, path in memberships:
        group = Path(path.lstrip("/"))
        yield from (root / "sys/fs/cgroup" / controllers / level for level in (group, *group.parents))
