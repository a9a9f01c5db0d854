"""The kernel cache: object code on disk, named by a hash of everything that shaped it.

An entry is a line of JSON with the facts about a kernel, followed by the object code that defines `SYMBOL`.
Numba's own cache misses edits to helpers and compiler flags, and cannot be read without Numba.
"""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import llvmlite

from graphops.atomic import replacing

SYMBOL = "entry"
_DIGEST_BYTES = 32


def cache_folder() -> Path:
    if folder := os.environ.get("GRAPHOPS_CACHE_DIR"):
        return Path(folder)
    from platformdirs import user_cache_path

    return user_cache_path("graphops")


def key_for(description: str) -> str:
    """Return the key of the kernel that `description` names, as today's sources would compile it."""
    return hashlib.sha256(_toolchain() + description.encode()).hexdigest()


def read(key: str) -> bytes | None:
    """Return an entry, or None if it is missing or damaged."""
    with suppress(OSError):
        data = (cache_folder() / key).read_bytes()
        if data[:_DIGEST_BYTES] == _checksum(key, entry := data[_DIGEST_BYTES:]):
            return entry
    return None


def write(key: str, entry: bytes) -> None:
    """Store an entry if the folder allows it; if not, the next process compiles again."""
    with suppress(OSError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(cache_folder() / key) as file:
            file.write(_checksum(key, entry) + entry)


def _checksum(key: str, entry: bytes) -> bytes:
    return hashlib.sha256(key.encode() + entry).digest()


@cache
def _toolchain() -> bytes:
    """Hash the compilers' versions and settings, and all source that a kernel may depend on."""
    package = Path(__file__).parent.parent
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_") and "CUDA" not in item[0])
    digest = hashlib.sha256(repr([_numba_version(), llvmlite.__version__, settings]).encode())
    folders = "binding/*.py", "cpu/*.py", "cpu/jit/*.py", "cpu/kernels/**/*.py"
    for source in sorted(source for pattern in folders for source in package.glob(pattern)):
        digest.update(source.read_bytes())
    return digest.digest()


def _numba_version() -> str:
    """Read it from Numba's files if they have it, since `importlib.metadata` is slow to import and to search."""
    if (numba := find_spec("numba")) and numba.origin:
        with suppress(OSError):
            return Path(numba.origin).with_name("_version.py").read_text()
    from importlib.metadata import version

    return version("numba")
