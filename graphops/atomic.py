"""Writing a file or a folder so that a reader finds the old contents or the new, never a part."""

import ctypes
import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from ops_registry import FailedPreconditionError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_DRAFT = ".graphops-{}.tmp"
_ABANDONED_SECONDS = 24 * 60 * 60


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` once the block has ended without an error."""
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = _beside(path)
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path, replaced: Collection[str]) -> Iterator[Path]:
    """Yield a new folder that takes the place of `path` once the block has ended without an error.

    What the old folder holds under other names than those in `replaced` is carried over.
    """
    path = path.resolve()
    if Path.cwd().is_relative_to(path):  # The process would be left in a folder that no longer exists.
        raise FailedPreconditionError(f"{path} holds the working directory, so it cannot be replaced")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _beside(path)
    try:
        if path.exists():
            shutil.copytree(
                path, draft, symlinks=True, ignore=lambda folder, _: replaced if Path(folder) == path else ()
            )
        else:
            draft.mkdir()
        yield draft
        for folder in (draft, *(entry for entry in draft.iterdir() if entry.is_dir())):
            _sync_folder(folder)
        if path.exists():
            _exchange(draft, path)
        else:
            draft.rename(path)
        _sync_folder(path.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _beside(path: Path) -> Path:
    _remove_abandoned_drafts(path.parent)
    return path.with_name(_DRAFT.format(secrets.token_hex(8)))


@lru_cache
def _remove_abandoned_drafts(folder: Path) -> None:
    """A process that is killed leaves its draft behind. Each later one looks once, since a folder may be large."""
    for draft in folder.glob(_DRAFT.format("[0-9a-f]" * 16)):
        with suppress(OSError):
            if time.time() - draft.lstat().st_ctime > _ABANDONED_SECONDS:
                (shutil.rmtree if draft.is_dir() else os.unlink)(draft)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _exchange(first: Path, second: Path) -> None:
    """Swap two folders: in one step on Linux, and where that is not to be had, by way of `<second>.previous`."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 and renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0:
        return
    previous = second.rename(second.with_name(f"{second.name}.previous"))
    first.rename(second)
    previous.rename(first)
