"""Samples of resizing by weighted sums."""

from collections.abc import Iterator
from typing import Any

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import ops
from ops_registry.image.resampling import Resampling
from ops_registry.image.resampling_weights import KERNELS


def _sample(
    op: type[Resampling], draw: Draw, shape: tuple[int, ...], size: list[int], dtype: str = "float32", **others: Any
) -> Sample:
    images = draw.array(*shape, dtype=dtype, scale=0.3)
    if op.backward:
        return Sample(grads=draw.array(shape[0], *size, shape[3], scale=0.3), original_image=images, **others)
    return Sample(images=images, size=size, **others)


@samples_for(ops.ResizeArea, ops.ResizeBicubic, ops.ResizeBicubicGrad)
def resizing(op: type[Resampling], draw: Draw) -> Iterator[Sample]:
    for attr in ("align_corners", "half_pixel_centers"):
        if hasattr(op, attr):
            yield _sample(op, draw, (2, draw.size(), draw.size(7, 12), 3), [draw.size(7, 12), 4]).with_arguments(
                **{attr: True}
            )
    yield _sample(op, draw, (2, 11, 3, 19), [3, 7])
    yield _sample(op, draw, (1, 1, 4, 2), [3, 1], align_corners=True)
    if not op.backward:
        yield _sample(op, draw, (1, 4, 5, 1), [6, 3], "uint8")
        yield _sample(op, draw, (1, 4, 5, 1), [6, 3], "float64")
    yield _sample(op, draw, (1, 2, 2, 1), [0, 3]).raises()
    yield _sample(op, draw, (1, 0, 2, 1), [3, 3]).raises()


@samples_for(ops.ScaleAndTranslate, ops.ScaleAndTranslateGrad)
def scaling(op: type[Resampling], draw: Draw) -> Iterator[Sample]:
    plain = _sample(op, draw, (2, 9, 4, 3), [4, 10], scale=[0.4, 2.25], translation=[0.3, -0.75])
    for kernel_type in KERNELS if op is ops.ScaleAndTranslate else ["lanczos3"]:
        yield plain.with_arguments(kernel_type=kernel_type)
    yield plain.with_arguments(scale=[0.5, 1], translation=[0, 2], kernel_type="box", antialias=False)
    yield plain.with_arguments(translation=[99, 0])
    yield plain.with_arguments(scale=[0, 1]).raises()
    yield plain.with_arguments(scale=[1, 1, 1]).raises()
    yield plain.with_arguments(kernel_type="sharp").raises()
