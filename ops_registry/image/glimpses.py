"""Glimpses: a window of one size from each image, with noise where it reaches outside."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import Array, Dims, Input, InvalidArgumentError, Operation, Spec, attr, output, port, shapes
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.image.resizing import sides_in

__all__ = ["ExtractGlimpse", "ExtractGlimpseV2"]


class ExtractGlimpse(Operation):
    """Glimpse extraction: a crop of height and width `size` from each image, centred on its row of `offsets`.

    `input` is `[batch, height, width, channels]`, and each offset is `[y, x]`. With `normalized`, offsets are fractions
    of the image rather than pixels. With `centered`, they are halved, and count from its middle. Where a glimpse
    reaches outside, it is filled with `noise`, of which any but `"uniform"` needs `uniform_noise=False`.
    """

    input: Input = port(np.float32, rank=4)
    size: Input = port(np.int32, rank=1, static=True)
    offsets: Input = port(np.float32, rank=2)
    _: KW_ONLY
    centered: bool = True
    normalized: bool = True
    uniform_noise: bool = True
    noise: str = attr(default="uniform", allowed=frozenset({"", "uniform", "gaussian", "zero"}))
    glimpse = output(np.float32)

    stateful = True
    runs_in_numpy = "it is rare, and copies one slice of each image"
    no_gradient = "it fills in noise, and TensorFlow defines none either"

    def corners(self, offsets: Array, sides: Array, size: Array) -> Array:
        """Return where each window starts."""
        offsets = offsets * sides if self.normalized else offsets
        return np.asarray((offsets / 2 + sides / 2 if self.centered else offsets) - size / 2)

    def infer(self, input: Spec, size: Spec, offsets: Spec) -> Dims:
        if self.uniform_noise and self.noise not in ("", "uniform"):
            raise InvalidArgumentError(f"noise {self.noise!r} needs uniform_noise=False")
        if 0 in input.dims[1:3]:
            raise InvalidArgumentError("the images of input must have pixels")
        shapes.merge("the shape of offsets and [batch, 2]", offsets.dims, (input.dims[0], 2))
        return input.dims[0], *sides_in(size), input.dims[3]

    def reference(self, input: Array, size: Array, offsets: Array) -> Array:
        glimpses = np.zeros((len(input), *size, input.shape[3]), np.float32)
        corners = np.trunc(self.corners(offsets, np.array(input.shape[1:3], np.float32), size.astype(np.float32)))
        for glimpse, image, corner in interruptible(zip(glimpses, input, corners, strict=True)):
            rows, columns = (start + np.arange(length) for start, length in zip(corner, size, strict=True))
            down, across = (rows >= 0) & (rows < image.shape[0]), (columns >= 0) & (columns < image.shape[1])
            if image.size and not (down.all() and across.all()):
                glimpse[...] = self._noise(image, glimpse.shape)
            glimpse[np.ix_(down, across)] = image[np.ix_(rows[down].astype(int), columns[across].astype(int))]
        return glimpses

    def _noise(self, image: Array, shape: tuple[int, ...]) -> Array:
        """Draw noise: uniform over the image's range, or Gaussian with each channel's moments and range."""
        if self.noise == "zero":
            return np.zeros(shape)
        rng, pixels = np.random.default_rng(), image.reshape(-1, image.shape[2])
        if self.noise == "uniform" or self.uniform_noise:
            return np.asarray(image.min() + np.ptp(image) * rng.random(shape))
        return np.asarray(
            np.clip(pixels.mean(0) + pixels.std(0) * rng.normal(size=shape), pixels.min(0), pixels.max(0))
        )


class ExtractGlimpseV2(ExtractGlimpse):
    """Glimpse extraction (`tf.image.extract_glimpse`): `ExtractGlimpse`, with another reading of `offsets`.

    Unless they are both `centered` and `normalized`, they give the glimpse's top left corner, and are not halved.
    """

    def corners(self, offsets: Array, sides: Array, size: Array) -> Array:
        if self.centered and self.normalized:
            return super().corners(offsets, sides, size)
        return np.asarray(offsets * sides if self.normalized else offsets + sides / 2 * self.centered)
