"""Freeing a frozen model's weights when it is dropped.

They are constants of its graph, whose nodes and tensors refer to each other. Only a full garbage collection frees
such cycles, and Python starts one by counting objects, not bytes, so reloading a model would pile up its weights.
"""

import gc

LARGE_GRAPH_BYTES = 4 << 20
"""A graph file of this size takes about as long to load as a collection takes."""


class CollectOnRelease:
    """Runs the garbage collector when its last owner is freed.

    An owner stores it as its last attribute, so that the others are released first.
    """

    __del__ = gc.collect  # It is no Python function, in which a Ctrl-C would be lost.
