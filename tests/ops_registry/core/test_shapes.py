"""Arithmetic on partial shapes, against NumPy on the whole shapes that they stand for."""

from contextlib import suppress
from itertools import product

import numpy as np
import pytest

from ops_registry import InvalidArgumentError
from ops_registry.core import shapes

PARTIAL = [dims for rank in range(3) for dims in product((None, 0, 1, 2), repeat=rank)]


def whole(dims):
    return product(*((0, 1, 2, 3) if size is None else (size,) for size in dims))


@pytest.mark.parametrize("third", [(), (None,), (2, 1, 1)])
def test_broadcast_keeps_just_the_sizes_on_which_all_whole_shapes_agree(third):
    for operands in product(PARTIAL, PARTIAL, [third]):
        possible = set()
        for filled in product(*map(whole, operands)):
            with suppress(ValueError):
                possible.add(np.broadcast_shapes(*filled))
        if possible:
            agreed = tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*possible, strict=True))
            assert shapes.broadcast("operands", *operands) == agreed
        else:
            with pytest.raises(InvalidArgumentError, match="operands do not broadcast"):
                shapes.broadcast("operands", *operands)
