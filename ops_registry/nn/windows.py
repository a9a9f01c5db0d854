"""The geometry of a window that slides over an image, which convolutions and pools share.

A *tap* is one element of the window or filter, and a *place* is one position of the window, which gives one output
pixel. A *key* is a NumPy index.
"""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from functools import cache
from itertools import product
from typing import Any, ClassVar, NamedTuple, TypeVar

from ops_registry.core import Array, Dims, IntsAttr, InvalidArgumentError, Operation, Spec, attr, precise, shapes
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.core.shapes import Key
from ops_registry.core.sizes import maximum

_Item = TypeVar("_Item")

_LIMIT = 2**31  # TensorFlow's too. Below it, a kernel's index arithmetic cannot overflow.


class Window(NamedTuple):
    """How a window of `length` taps slides along one axis of an image.

    At each of its `places`, tap `t` lies on the pixel `place * stride + t * dilation - before`.
    """

    size: int
    places: int
    length: int
    stride: int
    dilation: int
    before: int

    def overlap(self, place: int) -> tuple[slice, slice]:
        """Return the pixels under the window, and the taps that lie on them and not on padding.

        >>> Window(size=5, places=5, length=3, stride=1, dilation=2, before=2).overlap(1)
        (slice(1, 5, 2), slice(1, 3, None))
        """
        origin = place * self.stride - self.before
        first = max(0, -(origin // self.dilation))
        stop = max(first, min(self.length, -((origin - self.size) // self.dilation)))
        return slice(origin + first * self.dilation, origin + stop * self.dilation, self.dilation), slice(first, stop)


def placements(windows: Sequence[Window]) -> Iterator[tuple[Key, Key, Key]]:
    """Yield the keys of each place in a batch of outputs, of its pixels in the images, and of its taps."""
    for place in interruptible(product(*(range(window.places) for window in windows))):
        pixels, taps = zip(*map(Window.overlap, windows, place), strict=True)
        yield (slice(None), *place), (slice(None), *pixels), taps


class SlidingWindowOp(Operation, registered=False):
    """Base of the ops that slide a window over a batch of images, with `strides` and `padding`.

    `axes` names the layout, such as "NHWC". The methods work on shapes and arrays with the channels last; `image_dims`
    and `pixels` convert to that layout, and `formatted` and `channels_back` from it.
    """

    _: KW_ONLY
    strides: IntsAttr = attr()
    padding: str = attr(allowed=frozenset({"SAME", "VALID"}))

    centers_windows: ClassVar[bool] = False
    """Whether SAME windows that fall short of the image leave pixels out at both ends, rather than at the far one."""

    @property
    def axes(self) -> str:
        return "NHWC"

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def channels_last(self) -> tuple[int, ...]:
        """The order of the axes that puts the channels last."""
        return _channels_last(self.axes)

    @property
    def channels_back(self) -> tuple[int, ...]:
        """The order that undoes `channels_last`."""
        return tuple(map(self.channels_last.index, range(self.rank)))

    def ranked(self, port: str, shape: shapes.Shape) -> Dims:
        """Return a shape that must have the rank of the images."""
        if shape is not None and len(shape) != self.rank:
            raise InvalidArgumentError(f"{port} must describe {self.rank} axes, not {len(shape)}")
        return shape or (None,) * self.rank

    def image_dims(self, port: str, shape: shapes.Shape) -> Dims:
        """Return the shape of images with the channels last."""
        return _ordered(self.ranked(port, shape), self.channels_last)

    def formatted(self, dims: Dims) -> Dims:
        """Undo `image_dims`."""
        return _ordered(dims, self.channels_back)

    def pixels(self, images: Array) -> Array:
        """Return images with the channels last, in the precision that references compute in."""
        return precise(images).transpose(self.channels_last)

    def spatial(self, name: str) -> tuple[int, ...]:
        """Return the entries for the spatial axes of a list attr, which are 1 if the op has no such attr."""
        given = self.attrs.get(name, (1,) * self.rank)
        batch, *_, channels = self.image_dims(name, given)
        if batch != 1 or channels != 1:
            raise InvalidArgumentError(f"{name} {list(given)} must be 1 for the batch and the channels")
        if not all(0 < entry < _LIMIT for entry in given):
            raise InvalidArgumentError(f"{name} {list(given)} must be in [1, {_LIMIT})")
        return _ordered(given, self.channels_last[1:-1])

    def paddings(self) -> tuple[tuple[int, int], ...]:
        """Return the explicit padding before and after each spatial axis."""
        given = self.attrs.get("explicit_paddings", ())
        if len(given) != (wanted := 2 * self.rank * (self.padding == "EXPLICIT")):
            raise InvalidArgumentError(f"{self.padding} padding takes {wanted} explicit_paddings, not {len(given)}")
        if not all(0 <= entry < _LIMIT for entry in given):
            raise InvalidArgumentError(f"explicit_paddings {list(given)} must be in [0, {_LIMIT})")
        given = given or (0, 0) * self.rank
        batch, *pairs, channels = ((given[2 * axis], given[2 * axis + 1]) for axis in self.channels_last)
        if any(batch + channels):
            raise InvalidArgumentError(f"explicit_paddings {list(given)} must be 0 for the batch and the channels")
        return tuple(pairs)

    def windows(self, sizes: Sequence[int], lengths: Sequence[int]) -> list[Window]:
        """Return how a window with these lengths slides along spatial axes with these sizes."""
        return [self._window(*axis) for axis in zip(sizes, lengths, *self.steps(), strict=True)]

    def places(self, sizes: Dims, lengths: Dims) -> Dims:
        """Return the spatial sizes of the output, as far as they are known."""
        return tuple(
            None if size is None or length is None else self._window(size, length, *steps).places
            for size, length, *steps in zip(sizes, lengths, *self.steps(), strict=True)
        )

    def check_images(self, port: str, spec: Spec, dims: Dims) -> None:
        """Check that a port has the shape of the forward op's output, which `dims` gives with the channels last."""
        shapes.merge(f"the shapes of {port} and of the forward op's output", spec.shape, self.formatted(dims))

    def steps(self) -> tuple[Sequence[Any], ...]:
        """Return the strides, the dilations and the explicit paddings of the spatial axes."""
        return self.spatial("strides"), self.spatial("rates" if "rates" in self.attrs else "dilations"), self.paddings()

    def _window(self, size: int, length: int, stride: int, dilation: int, padding: tuple[int, int]) -> Window:
        span = (length - 1) * dilation + 1
        if span >= _LIMIT:
            raise InvalidArgumentError(f"a window must span fewer than {_LIMIT} pixels, not {span}")
        if self.padding == "SAME":
            places = -(-size // stride)
            excess = (places - 1) * stride + span - size
            before = maximum(excess, 0) // 2 - (maximum(-excess, 0) // 2 if self.centers_windows else 0)
            return Window(size, places, length, stride, dilation, before)
        places = (size + sum(padding) - span) // stride + 1
        if span - size - sum(padding) >= 2 * stride:  # Short of this, TensorFlow gives an empty output.
            raise InvalidArgumentError(f"a window that spans {span} pixels does not fit an axis of size {size}")
        return Window(size, maximum(places, 0), length, stride, dilation, padding[0])


class Windowed(SlidingWindowOp, registered=False):
    """A sliding-window op with the attr `data_format`, so that its channels may come first."""

    _: KW_ONLY
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW"}))

    @property
    def axes(self) -> str:
        return self.data_format


class ExplicitlyPadded(Windowed, registered=False):
    """A sliding-window op that also takes `explicit_paddings`: a pair of widths for each axis."""

    _: KW_ONLY
    padding: str = attr(allowed=frozenset({"SAME", "VALID", "EXPLICIT"}))
    explicit_paddings: IntsAttr = attr(default=())


class Volumetric(Windowed, registered=False):
    """A sliding-window op over three spatial axes."""

    _: KW_ONLY
    data_format: str = attr(default="NDHWC", allowed=frozenset({"NDHWC", "NCDHW"}))


@cache
def _channels_last(axes: str) -> tuple[int, ...]:
    return tuple(sorted(range(len(axes)), key=axes.index("C").__eq__))


def _ordered(items: Sequence[_Item], axes: Sequence[int]) -> tuple[_Item, ...]:
    return tuple([items[axis] for axis in axes])
