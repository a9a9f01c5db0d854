"""The sizes that all of NVIDIA's GPUs share, and launch bounds: what a kernel needs of a processor."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

WARP = 32  # threads
VECTOR_BYTES = 16  # of the widest load

MOST_THREADS = 512
"""Of a block, unless its kernel has other bounds. They share 65,536 registers, and so have 128 each."""

_Kernel = TypeVar("_Kernel", bound=Callable[..., None])


class LaunchBounds(NamedTuple):
    """The compiler shares out a processor's registers among `blocks` blocks of at most `threads` threads.

    Each block has `shared_bytes` of `shared_memory`. The blocks of a `cooperative` launch all run at once, and so may
    wait for each other. There must be no more of them than the driver's `resident_blocks`.
    """

    threads: int = MOST_THREADS
    blocks: int | None = None
    shared_bytes: int = 0
    cooperative: bool = False


def launch_bounds(
    threads: int, blocks: int = 1, shared_bytes: int = 0, cooperative: bool = False
) -> Callable[[_Kernel], _Kernel]:
    """Return a decorator that gives a kernel its LaunchBounds."""

    def decorate(kernel: _Kernel) -> _Kernel:
        vars(kernel)["bounds"] = LaunchBounds(threads, blocks, shared_bytes, cooperative)
        return kernel

    return decorate


def bounds_of(kernel: Callable[..., None]) -> LaunchBounds:
    return getattr(kernel, "bounds", LaunchBounds())
