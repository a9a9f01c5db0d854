"""The kernel cache: machine code on disk, named by a hash of everything that shaped it.

Numba's own cache misses edits to helpers and compiler flags, and cannot be read without Numba.

Whoever can write an entry can run code in each process that loads it. So the folder and the entry must belong to
this user or to root, and be writable by no one else. Anyone may read them, so root can fill a cache for all users.
"""

import hashlib
import os
import stat
import tempfile
from collections import Counter
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import llvmlite

_DIGEST_BYTES = 32
_FOLDER_VARIABLE = "GRAPHOPS_CACHE_DIR"
_lookups: Counter[bool] = Counter()  # by whether the entry was found


class KernelSources(NamedTuple):
    """The source files that a device's machine code depends on, as glob patterns that start with a package's name.

    `code` is the kernels and their compiler, and `imported` the other modules from which those take definitions.
    """

    code: tuple[str, ...]
    imported: tuple[str, ...]

    def files(self) -> list[Path]:
        """Return these files, and those that every device's kernels depend on."""
        patterns = (pattern.split("/", 1) for pattern in (*self.code, *self.imported, *SHARED.code, *SHARED.imported))
        return [
            file for package, rest in patterns for file in sorted(Path(*import_module(package).__path__).glob(rest))
        ]


SHARED = KernelSources(
    code=(
        "graphops/kernels/arguments.py",
        "graphops/kernels/formulas/*.py",
        "graphops/kernels/functions.py",
        "graphops/kernels/lanewise.py",
        "graphops/kernels/lstm_cell.py",
        "graphops/kernels/numerics/*.py",
        "graphops/kernels/random_numbers.py",
        "graphops/kernels/storage.py",
    ),
    imported=(
        "graphops/internal_ops/fusion/ir.py",
        "ops_registry/core/dtypes.py",
        "ops_registry/core/traversal.py",
        "ops_registry/nn/activations.py",
    ),
)


def cache_folder() -> Path:
    if folder := os.environ.get(_FOLDER_VARIABLE):
        return Path(folder)
    from platformdirs import user_cache_path

    return user_cache_path("graphops")


def key_for(description: str, sources: KernelSources) -> str:
    """Return the key of the kernel that `description` names, as the present `sources` would compile it."""
    return hashlib.sha256(_toolchain(sources) + description.encode()).hexdigest()


def read(*keys: str) -> bytes | None:
    """Return the first of these entries that is there and whole, and that no other user could have written."""
    entry = next(filter(None, map(_read, keys)), None)
    _lookups[entry is not None] += 1
    return entry


def lookup_counts() -> tuple[int, int]:
    """Return how many entries this process has missed, and so has had to compile, and how many it has found."""
    return _lookups[False], _lookups[True]


def _read(key: str) -> bytes | None:
    folder = cache_folder()
    try:
        _require_trusted(folder.stat(), "it")
        with (folder / key).open("rb") as file:
            _require_trusted(os.fstat(file.fileno()), "an entry")
            data = file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        _warn_once(folder, error.strerror)
        return None
    entry = data[_DIGEST_BYTES:]
    return entry if data[:_DIGEST_BYTES] == _checksum(key, entry) else None


def write(key: str, entry: bytes) -> None:
    """Store an entry if the folder allows it; if not, the next process compiles again.

    The draft is private from its creation. With `atomic.replacing` it would start with the umask's mode, and another
    user could open it for writing before that is changed.
    """
    try:
        folder = prepare_folder()
        descriptor, draft = tempfile.mkstemp(prefix=".draft-", dir=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_checksum(key, entry) + entry)
                file.flush()
                os.fchmod(descriptor, 0o644)
                os.fsync(descriptor)
            Path(draft).replace(folder / key)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        _warn_once(cache_folder(), error.strerror)


def prepare_folder() -> Path:
    """Return the cache's folder, made if it is missing, or raise an OSError if its entries could not be trusted.

    A new one is readable by all if it was chosen by name, and private if it is the user's default.
    """
    folder, mode = cache_folder(), 0o755 if os.environ.get(_FOLDER_VARIABLE) else 0o700
    for missing in [level for level in (*reversed(folder.parents), folder) if not level.exists()]:
        with suppress(FileExistsError):  # Another process has just made it.
            missing.mkdir(mode)
            missing.chmod(mode)  # The umask may have cleared some bits.
    _require_trusted(folder.stat(), "it")
    return folder


def _require_trusted(status: os.stat_result, what: str) -> None:
    """Raise a PermissionError if anyone but this user and root can write to a file or a folder."""
    if status.st_uid not in (0, os.geteuid()):
        raise PermissionError(None, f"{what} belongs to another user, with id {status.st_uid}")
    is_open_to_group = status.st_mode & stat.S_IWGRP and not _is_folder_of_private_group(status)
    if is_open_to_group or status.st_mode & stat.S_IWOTH:
        raise PermissionError(None, f"other users can write to {what}")


def _is_folder_of_private_group(status: os.stat_result) -> bool:
    """Many systems give each user a group of their own, and a umask with which `mkdir` lets that group write."""
    import grp
    import pwd

    if not stat.S_ISDIR(status.st_mode) or status.st_gid == 0:  # Containers put any user in root's group.
        return False
    with suppress(KeyError):
        group, owner = grp.getgrgid(status.st_gid), pwd.getpwuid(status.st_uid).pw_name
        return {group.gr_name, *group.gr_mem} == {owner}
    return False


@cache
def _warn_once(folder: Path, reason: str | None) -> None:
    import logging

    logging.getLogger("graphops").warning(
        "graphops cannot use its kernel cache %s (%s), so it compiles kernels again", folder, reason
    )


def _checksum(key: str, entry: bytes) -> bytes:
    return hashlib.sha256(key.encode() + entry).digest()


@cache
def _toolchain(sources: KernelSources) -> bytes:
    """Hash the compilers' versions and settings, and the source files."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_") and "CUDA" not in item[0])
    digest = hashlib.sha256(repr([_numba_version(), llvmlite.__version__, settings]).encode())
    for source in sources.files():
        digest.update(source.read_bytes())
    return digest.digest()


def _numba_version() -> str:
    """Read it from Numba's files if they have it, since `importlib.metadata` is slow to import and to search."""
    if (numba := find_spec("numba")) and numba.origin:
        with suppress(OSError):
            return Path(numba.origin).with_name("_version.py").read_text()
    from importlib.metadata import version

    return version("numba")
