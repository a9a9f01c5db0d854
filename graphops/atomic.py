"""Writing a file so that a reader finds the old contents or the new, never a part."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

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
