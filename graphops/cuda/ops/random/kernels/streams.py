"""Starting and advancing streams of random bits. Each kernel runs in one thread."""

from collections.abc import Callable

import numpy as np

from graphops.cuda.compiler.formulas import traced
from graphops.kernels.arguments import Pointer, T
from graphops.kernels.random_numbers import COUNTER, HIGH_COUNTER, KEY, Stream, scrambled


def reserve(side: int) -> Callable[..., None]:
    def kernel(stream: Stream, claimed: Stream, blocks: np.uint64) -> None:
        """Claim the next blocks of a stream. The launches of concurrent runs take turns, so this needs no atomic."""
        key, high, low = stream[KEY], stream[HIGH_COUNTER], stream[COUNTER]
        claimed[KEY], claimed[HIGH_COUNTER], claimed[COUNTER] = key, high, low
        stream[COUNTER] = low + blocks

    return kernel


def scramble(side: int, dtype: str) -> Callable[..., None]:
    start = traced(scrambled, "uint64", 3)

    def kernel(seed: Pointer[T], stream: Stream, key: np.uint64) -> None:
        stream[KEY], stream[HIGH_COUNTER] = start(key, np.int64(seed[1]), np.int64(seed[0]))
        stream[COUNTER] = 0

    return kernel
