"""The only files that a graph can read: those of its own assets folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from os import fsdecode
from os.path import isfile
from pathlib import Path, PureWindowsPath
from typing import TypeAlias

from ops_registry.core.errors import DataLossError, FailedPreconditionError, GraphOpsError, NotFoundError, not_found

Assets: TypeAlias = Path | Mapping[str, bytes]
"""A folder, or the contents of its files by name, as they reach another process."""

_FOLDER: ContextVar[Assets | None] = ContextVar("assets", default=None)
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n")


@contextmanager
def assets_in(folder: Assets | None) -> Iterator[None]:
    """Let the references that run in a block read the files of `folder`."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def read_asset(path: bytes) -> bytes:
    """Return an asset's contents. Only the last part of `path` counts: the rest is its author's folder."""
    folder, name = _FOLDER.get(), PureWindowsPath(fsdecode(path)).name  # That class splits at both slashes.
    if folder is None:
        raise FailedPreconditionError(f"it reads {name!r}, but the session has no assets folder")
    if isinstance(folder, Path):
        return _read_file(folder, name)
    if name not in folder:
        raise not_found("asset", name, folder)
    return folder[name]


def read_assets(folder: Assets) -> Mapping[str, bytes]:
    """Return the contents of every file that a graph could read."""
    if not isinstance(folder, Path):
        return folder
    contents = {}
    for file in sorted(folder.glob("*")):
        with suppress(GraphOpsError):
            contents[file.name] = _read_file(folder, file.name)
    return contents


def _read_file(folder: Path, name: str) -> bytes:
    file = folder / name
    if not isfile(file):  # noqa: PTH113 (Path.is_file raises if the name is too long)
        raise NotFoundError(f"there is no asset {name!r} in {folder}")
    # Any file beside the folder may be the one that the graph came from.
    check_inside(
        file, folder.parent.resolve() / folder.name, [entry for entry in folder.parent.iterdir() if not entry.is_dir()]
    )
    refuse_lfs_pointer(file, contents := file.read_bytes())
    return contents


def refuse_lfs_pointer(file: Path, head: bytes) -> None:
    """Refuse what a clone without Git LFS has in the place of a large file, given how the file starts."""
    if _LFS_POINTER.match(head):
        raise DataLossError(f"{file} is a Git LFS pointer; `git lfs pull` fetches the real file") from None


def check_inside(file: Path, folder: Path, graph_files: Sequence[Path]) -> None:
    """Refuse a link that leads out of a model's folder, unless to where the links `graph_files` all lead.

    That is how download caches lay models out. `folder` is taken as it is, without following links.
    """
    real = file.resolve()
    is_cached = bool(graph_files) and all(_leads_into(link, real.parent) for link in graph_files)
    if not real.is_relative_to(folder) and not is_cached:
        raise NotFoundError(f"{file} is a link that leads out of the model's folder, so it is not read")


def _leads_into(link: Path, folder: Path) -> bool:
    return link.is_file() and link.resolve().parent == folder != link.parent.resolve()
