"""Max pooling that returns or takes the positions of the maxima (argmax), and its second-order gradients.

A window's position is that of its first maximum, with NaN counted as -inf.
"""

from dataclasses import KW_ONLY
from math import prod

import numpy as np

from ops_registry import ops
from ops_registry.array.gathering import check_indices
from ops_registry.array.shaping import as_int64, sizes_of
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Gradients,
    Input,
    Operand,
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
from ops_registry.math.sorting import check_positions_fit
from ops_registry.nn.pooling import Pooling, PoolWindows
from ops_registry.nn.window_indices import WindowIndices, at_maxima, elements_at, summed_at
from ops_registry.nn.windows import Volumetric, placements

__all__ = [
    "MaxPool3DGradGrad",
    "MaxPoolGradGrad",
    "MaxPoolGradGradWithArgmax",
    "MaxPoolGradWithArgmax",
    "MaxPoolWithArgmax",
]

T = TypeVariable("T", dtypes.REALS)
Targmax = TypeVariable("Targmax", dtypes.INDICES)


def _first_maxima(op: PoolWindows, images: Array) -> Array:
    """Return positions among all the elements of `images`, whose channels are last."""
    numbers = np.arange(images.size).reshape(images.shape)
    candidates = np.fmax(images, -np.inf) if images.dtype.kind == "f" else images
    positions = np.empty(np.array(op.pooled_dims(images.shape)), np.int64)
    for place, pixels, _ in placements(op.windows(images.shape[1:-1], op.spatial("ksize"))):
        flat = len(images), prod(numbers[pixels].shape[1:-1]), images.shape[-1]
        taps = candidates[pixels].reshape(flat).argmax(1, keepdims=True)
        positions[place] = np.take_along_axis(numbers[pixels].reshape(flat), taps, 1)[:, 0]
    return positions


class ArgmaxPoolOp(PoolWindows, registered=False):
    """Base of the pooling ops whose `argmax` is a flat index into one image, or into the whole batch."""

    input: Input = port(T, rank=4)
    _: KW_ONLY
    include_batch_in_index: bool = False

    def starts(self, images: Array) -> Array:
        """Return what turns each image's `argmax` into positions in the whole batch."""
        return np.arange(len(images))[:, None, None, None] * prod(images.shape[1:]) * (not self.include_batch_in_index)


class MaxPoolWithArgmax(ArgmaxPoolOp):
    """2-D max pooling that also returns the position of each maximum (`tf.nn.max_pool_with_argmax`).

    `input` is `[batch, height, width, channels]`, and the windows are those of `MaxPool`. `argmax` has the shape of
    `output`, and holds the flat index `(y * width + x) * channels + c` of each window's first maximum. With
    `include_batch_in_index` it indexes the whole flattened batch. Unlike in `MaxPool`, NaN counts as -inf.
    """

    _: KW_ONLY
    Targmax: DTypeAttr = attr(default=np.int64, allowed=dtypes.INDICES)
    argmax = output("Targmax")

    def infer(self, input: Spec) -> list[Dims]:
        check_positions_fit(shapes.product(input.dims[not self.include_batch_in_index :]), self.Targmax, "Targmax")
        return [self.pooled_dims(input.dims)] * 2

    def reference(self, input: Array) -> tuple[Array, Array]:
        positions = _first_maxima(self, precise(input))
        return input.ravel()[positions], positions - self.starts(input)

    def expand(self) -> list[Operand]:
        windows = WindowIndices(self, self.input, self.spatial("ksize"))
        taps = windows.first_maxima()
        argmax = ops.Cast(windows.positions(taps, self.include_batch_in_index), DstT=self.Targmax)
        return [elements_at(self.input, windows.positions(taps)), argmax]

    def gradient(self, grad: Tensor, argmax: None) -> Gradients:
        settings = {name: self.attrs[name] for name in ("ksize", "strides", "padding", "include_batch_in_index")}
        return {"input": MaxPoolGradWithArgmax(self.input, grad, self.argmax, **settings)}


class ArgmaxPoolGrad(ArgmaxPoolOp, registered=False):
    """Base of the gradient ops that take the `argmax` of `MaxPoolWithArgmax`. `input` gives only its shape."""

    grad: Input = port(T, rank=4)
    argmax: Input = port(Targmax, rank=4)

    def positions(self, input: Array, argmax: Array) -> Array:
        positions: Array = argmax + self.starts(input)
        check_indices(positions, input.size, "argmax")
        return positions

    def built_positions(self) -> Tensor:
        if self.include_batch_in_index:
            return as_int64(self.argmax)
        sizes = sizes_of(self.input)
        return as_int64(self.argmax) + ops.Range(0, sizes[0], 1).output[:, None, None, None] * ops.Prod(sizes[1:], 0)


class MaxPoolGradWithArgmax(ArgmaxPoolGrad):
    """Max unpooling, the gradient of `MaxPoolWithArgmax`: zeros shaped like `input`, with `grad` added at `argmax`."""

    def infer(self, input: Spec, grad: Spec, argmax: Spec) -> Dims:
        for name, spec in (("grad", grad), ("argmax", argmax)):
            self.check_images(name, spec, self.pooled_dims(input.dims))
        return input.dims

    def reference(self, input: Array, grad: Array, argmax: Array) -> Array:
        total = np.zeros(input.size, precise(grad).dtype)
        np.add.at(total, self.positions(input, argmax), precise(grad))
        return total.reshape(input.shape)

    def expand(self) -> Operand:
        return summed_at(self.input, self.built_positions(), self.grad)


class MaxPoolGradGradWithArgmax(ArgmaxPoolGrad):
    """Second-order gradient of `MaxPoolWithArgmax`: the elements of `grad`, shaped like `input`, at `argmax`."""

    def infer(self, input: Spec, grad: Spec, argmax: Spec) -> Dims:
        shapes.merge("the shapes of input and grad", input.shape, grad.shape)
        self.check_images("argmax", argmax, pooled := self.pooled_dims(input.dims))
        return pooled

    def reference(self, input: Array, grad: Array, argmax: Array) -> Array:
        return np.take(grad, self.positions(input, argmax))

    def expand(self) -> Operand:
        return elements_at(self.grad, self.built_positions())


class MaxPoolGradGrad(Pooling):
    """Second-order gradient of `MaxPool`: the elements of `grad` where `orig_input` has each window's maximum.

    `grad` has the shape of `orig_input`, and the result has that of `orig_output`, whose values are not read.
    """

    orig_input: Input = port(T)
    orig_output: Input = port(T)
    grad: Input = port(T)

    def infer(self, orig_input: Spec, orig_output: Spec, grad: Spec) -> Dims:
        images = shapes.merge("the shapes of orig_input and grad", orig_input.shape, grad.shape)
        self.check_images("orig_output", orig_output, pooled := self.pooled_dims(self.image_dims("orig_input", images)))
        return self.formatted(pooled)

    def reference(self, orig_input: Array, orig_output: Array, grad: Array) -> Array:
        return np.take(self.pixels(grad), _first_maxima(self, self.pixels(orig_input))).transpose(self.channels_back)

    def expand(self) -> Operand:
        return at_maxima(self, self.orig_input, self.grad)


class MaxPool3DGradGrad(Volumetric, MaxPoolGradGrad):
    """Second-order gradient of `MaxPool3D`: `MaxPoolGradGrad` for volumes."""
