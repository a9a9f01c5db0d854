"""Fractional pooling (Graham, 2014), which shrinks images by a ratio that need not be an integer.

It pools over cells whose edges are drawn at random. A pooling sequence holds the edges along one axis. Overlapping
cells include both of their edges.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from itertools import pairwise, product
from typing import Any, ClassVar

import numpy as np

from ops_registry.array.shaping import sizes_of
from ops_registry.core import (
    Array,
    Dims,
    FloatsAttr,
    Gradients,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.random import philox

__all__ = ["FractionalAvgPool", "FractionalAvgPoolGrad", "FractionalMaxPool", "FractionalMaxPoolGrad"]

T = TypeVariable("T", dtypes.INDICES | {"float32", "float64"})


def _shuffled_edges(size: int, count: int, stream: Array) -> Array:
    return np.cumsum([0, *(size // count + (cell < size % count) for cell in philox.permutation(stream, count))])


def _regular_edges(size: int, count: int, stream: Array) -> Array:
    """Return evenly spaced edges, shifted by a random fraction small enough to keep the end cells' lengths usual."""
    ratio, least = size / count, size // count
    fraction = philox.fractions(stream, 1, bits=52).item()
    shift = fraction * min((least + 2) / ratio - 1, (size + 1 - least) / ratio - (count - 1))
    return np.array([0, *(np.ceil(ratio * (np.arange(1, count) + shift)) - 1), size], np.int64)


class FractionalPoolOp(Operation, registered=False):
    """Base of the fractional pools and their gradients, which iterate over the same cells."""

    _: KW_ONLY
    overlapping: bool = False
    output = output("T")

    runs_in_numpy: ClassVar[str] = "it is rare, and its cells are drawn anew for each run"

    def cells(self, images: Array, rows: Array, columns: Array) -> Iterator[tuple[Any, Array]]:
        """Yield the key of each place in the output, and a view of the pixels that it pools."""
        spans = []
        for edges, size in zip((rows, columns), images.shape[1:3], strict=True):
            if not (edges.size and edges[0] >= 0 and (np.diff(edges) > 0).all() and edges[-1] <= size):
                raise InvalidArgumentError(f"a pooling sequence must rise within [0, {size}]")
            spans.append(enumerate(slice(start, stop + self.overlapping) for start, stop in pairwise(edges)))
        for (row, down), (column, across) in interruptible(product(*spans)):
            yield np.s_[:, row : row + 1, column : column + 1], images[:, down, across]


class FractionalPool(FractionalPoolOp, registered=False):
    """Base of the two forward ops, which draws the pooling sequences. A subclass says how to `combine` a cell."""

    value: Input = port(T, rank=4)
    _: KW_ONLY
    pooling_ratio: FloatsAttr = attr()
    pseudo_random: bool = False
    deterministic: bool = False
    seed: int = 0
    seed2: int = 0
    row_pooling_sequence = output(np.int64)
    col_pooling_sequence = output(np.int64)

    stateful = True

    def combine(self, pixels: Array) -> Any:
        raise NotImplementedError

    def infer(self, value: Spec) -> list[Dims]:
        ratios = self.pooling_ratio
        if len(ratios) != 4 or ratios[::3] != (1, 1) or not all(ratio >= 1 for ratio in ratios):
            raise InvalidArgumentError(f"pooling_ratio must be [1, a, b, 1], with neither below 1, not {list(ratios)}")
        if (self.seed or self.seed2) and not self.deterministic:
            raise InvalidArgumentError("seed and seed2 need deterministic=True")
        sides = [size and int(np.float32(size) / np.float32(ratios[axis])) for axis, size in enumerate(value.dims)][1:3]
        if 0 in sides:
            raise InvalidArgumentError(f"pooling_ratio {list(ratios)} leaves no pixel")
        return [(value.dims[0], *sides, value.dims[3]), *((side and side + 1,) for side in sides)]

    def reference(self, value: Array) -> list[Array]:
        pooled = np.empty(np.array(self.infer(Spec(value.dtype, value.shape))[0]), value.dtype)
        stream = philox.seeded_stream(self.seed, self.seed2) if self.deterministic else philox.unseeded_stream()
        sequences = []
        for size, count in zip(value.shape[1:3], pooled.shape[1:3], strict=True):
            cut, drawn = (_regular_edges, 2) if self.pseudo_random else (_shuffled_edges, count)
            sequences.append(cut(size, count, stream))
            stream[2] += -(-drawn // 4)
        for place, pixels in self.cells(precise(value), *sequences):
            pooled[place] = self.combine(pixels)
        return [pooled, *sequences]


class FractionalMaxPool(FractionalPool):
    """Fractional max pooling: the maximum of each cell of a random grid (`tf.nn.fractional_max_pool`).

    `value` is `[batch, height, width, channels]`, and `pooling_ratio` is `[1, a, b, 1]`, with neither below 1. The
    output's height and width are the input's divided by `a` and `b`, rounded down. The two pooling sequences hold the
    edges of the cells.

    With `overlapping`, a cell includes its far edge too. With `pseudo_random`, the edges are evenly spaced from a
    random offset; otherwise the cells' lengths are shuffled. With `deterministic`, which `seed` and `seed2` need, every
    run uses the same cells.
    """

    def combine(self, pixels: Array) -> Any:
        return pixels.max((1, 2), keepdims=True)

    def gradient(self, grad: Tensor, *sequences: None) -> Gradients:
        pooled, rows, columns = self
        return {"value": FractionalMaxPoolGrad(self.value, pooled, grad, rows, columns, overlapping=self.overlapping)}


class FractionalAvgPool(FractionalPool):
    """Fractional average pooling: the mean of each cell of a random grid (`tf.nn.fractional_avg_pool`).

    The ports and attrs are those of `FractionalMaxPool`.
    """

    def combine(self, pixels: Array) -> Any:
        return pixels.mean((1, 2), keepdims=True)

    def gradient(self, grad: Tensor, *sequences: None) -> Gradients:
        _, rows, columns = self
        return {"value": FractionalAvgPoolGrad(sizes_of(self.value), grad, rows, columns, overlapping=self.overlapping)}


class FractionalPoolGrad(FractionalPoolOp, registered=False):
    """Base of the two gradient ops, which take the pooling sequences that the forward op drew."""

    no_gradient = "it is itself a gradient, and TensorFlow defines none for it either"

    def checked(self, images: Dims, out_backprop: Spec, *sequences: Spec) -> Dims:
        sides = [spec.size and spec.size - 1 for spec in sequences]
        shapes.merge("the shapes of out_backprop and of the pool", out_backprop.shape, (images[0], *sides, images[3]))
        return images


class FractionalMaxPoolGrad(FractionalPoolGrad):
    """Gradient of `FractionalMaxPool`, which goes to the first maximum of each cell."""

    orig_input: Input = port(T, rank=4)
    orig_output: Input = port(T, rank=4)
    out_backprop: Input = port(T, rank=4)
    row_pooling_sequence: Input = port(np.int64, rank=1)
    col_pooling_sequence: Input = port(np.int64, rank=1)

    def infer(self, orig_input: Spec, orig_output: Spec, *others: Spec) -> Dims:
        return self.checked(orig_input.dims, *others)

    def reference(self, orig_input: Array, orig_output: Array, out_backprop: Array, *sequences: Array) -> Array:
        result = np.zeros_like(precise(orig_input))
        both = zip(self.cells(orig_input, *sequences), self.cells(result, *sequences), strict=True)
        for (place, pixels), (_, total) in both:
            batch, height, width, channels = pixels.shape
            first = pixels.reshape(batch, height * width, channels).argmax(1)[:, None, None]
            total += np.where(np.arange(height * width).reshape(height, width, 1) == first, out_backprop[place], 0)
        return result


class FractionalAvgPoolGrad(FractionalPoolGrad):
    """Gradient of `FractionalAvgPool`, which is shared equally among the pixels of each cell."""

    orig_input_tensor_shape: Input = port(np.int64, rank=1, static=True)
    out_backprop: Input = port(T, rank=4)
    row_pooling_sequence: Input = port(np.int64, rank=1)
    col_pooling_sequence: Input = port(np.int64, rank=1)

    def infer(self, shape: Spec, *others: Spec) -> Dims:
        shapes.merge_size("the length of orig_input_tensor_shape and 4", shape.size, 4)
        return self.checked(shape.sizes, *others)

    def reference(self, shape: Array, out_backprop: Array, *sequences: Array) -> Array:
        result = np.zeros(shape)
        for place, total in self.cells(result, *sequences):
            total += precise(out_backprop[place]) / (total.shape[1] * total.shape[2])
        return result
