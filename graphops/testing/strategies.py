"""Hypothesis strategies for shapes, broadcasts and arrays. They need `hypothesis`, from the `test` extra."""

import numpy as np
from hypothesis import strategies as st

from graphops.testing.sampling import Draw
from ops_registry.core import Array
from ops_registry.core.dtypes import DTypeLike
from ops_registry.core.shapes import Shape

_AROUND_VECTOR_WIDTHS = (7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65)


@st.composite
def shapes(draw: st.DrawFn, min_rank: int = 0, max_rank: int = 4, allow_empty: bool = True) -> tuple[int, ...]:
    """Small shapes, in which one size may lie around a vector's width, where kernels have their tails."""
    sizes = draw(st.lists(st.integers(0 if allow_empty else 1, 5), min_size=min_rank, max_size=max_rank))
    has_tail = draw(st.booleans())
    if sizes and has_tail:
        sizes[draw(st.integers(0, len(sizes) - 1))] = draw(st.sampled_from(_AROUND_VECTOR_WIDTHS))
    return tuple(sizes)


@st.composite
def broadcasts(draw: st.DrawFn, count: int = 2, max_rank: int = 4, allow_empty: bool = True) -> list[tuple[int, ...]]:
    """`count` shapes that broadcast together."""
    whole = draw(shapes(0, max_rank, allow_empty))
    suffixes = [whole[draw(st.integers(0, len(whole))) :] for _ in range(count)]
    return [tuple(1 if draw(st.booleans()) else size for size in suffix) for suffix in suffixes]


def partial_shapes(shape: tuple[int, ...]) -> st.SearchStrategy[Shape]:
    """`shape` with some of its sizes, or its rank, unknown."""
    return st.tuples(*(st.sampled_from([size, None]) for size in shape)) | st.none()


@st.composite
def arrays(draw: st.DrawFn, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Arrays of typical values, as `Draw.array` gives them."""
    return Draw(draw(st.integers(0, 2**32 - 1))).array(*shape, dtype=dtype)
