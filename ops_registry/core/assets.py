"""The only files that a graph can read: those of its own assets folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from os import fsdecode
from pathlib import Path, PureWindowsPath

from ops_registry.core.errors import FailedPreconditionError, NotFoundError

_FOLDER: ContextVar[Path | None] = ContextVar("assets", default=None)


@contextmanager
def assets_in(folder: Path | None) -> Iterator[None]:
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
    file = folder / name
    if "\0" in name or not file.is_file() or not file.resolve().is_relative_to(folder.parent.resolve() / folder.name):
        raise NotFoundError(f"there is no asset {name!r} inside {folder}")
    return file.read_bytes()
