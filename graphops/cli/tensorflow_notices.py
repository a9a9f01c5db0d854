"""Keeping TensorFlow's notices off the terminal, for the commands that run it."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2


@contextmanager
def quieting_tensorflow() -> Iterator[None]:
    """Around the block that imports TensorFlow, so that it logs only errors from then on.

    Its C++ writes some notices before it reads its settings, so standard error is discarded during the block.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    saved, discard = os.dup(_STDERR), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(discard, _STDERR)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, _STDERR)
        os.close(saved)
        os.close(discard)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # Its Python logs deprecation notices as warnings.
