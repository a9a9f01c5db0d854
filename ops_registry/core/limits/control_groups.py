"""Linux's control groups (cgroups), by which a container limits a process's memory and time.

In version 2, one hierarchy of groups has all controllers. In version 1 there are several, each with its own.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

_USUAL_FOLDER = "sys/fs/cgroup"
_UNIFIED = ""  # what /proc/self/cgroup lists as the controllers of version 2


class _Mount(NamedTuple):
    """A hierarchy with these `controllers`, whose group `top` is at `folder`."""

    controllers: list[str]
    top: Path
    folder: Path


def group_folders(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders in which a controller, such as "cpu", may limit the process: its group's, and those above.

    Inside a container, some do not exist.
    """
    for line in _lines(root / "proc/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        for name in {controller, _UNIFIED}.intersection(controllers.split(",")):
            for mount in _mounts(root):
                if name in mount.controllers:
                    group = Path(path).relative_to(mount.top) if Path(path).is_relative_to(mount.top) else Path()
                    yield from (mount.folder / level for level in (group, *group.parents))


@cache
def _mounts(root: Path) -> list[_Mount]:
    """Return the hierarchies that the kernel lists, or where a sandbox lists none, those in the usual folder."""
    return list(_listed_mounts(root)) or list(_usual_mounts(root / _USUAL_FOLDER))


def _listed_mounts(root: Path) -> Iterator[_Mount]:
    for line in _lines(root / "proc/self/mountinfo"):
        if match := re.fullmatch(r"(?:\S+ ){3}(\S+) /(\S*) .* - (cgroup2?) \S* (\S*)", line):
            top, folder, kind, options = map(_unescaped, match.groups())
            yield _Mount(options.split(",") if kind == "cgroup" else [_UNIFIED], Path(top), root / folder)


def _usual_mounts(usual: Path) -> Iterator[_Mount]:
    """A hierarchy of version 1 is in a folder that is named after its controllers, in any order."""
    yield _Mount([_UNIFIED], Path("/"), usual)
    with suppress(OSError):
        yield from (_Mount(folder.name.split(","), Path("/"), folder) for folder in usual.iterdir())


def _unescaped(field: str) -> str:
    """The kernel writes spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _lines(file: Path) -> list[str]:
    with suppress(OSError):
        return list(map(os.fsdecode, file.read_bytes().splitlines()))
    return []
