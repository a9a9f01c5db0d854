"""Resizing images. A step for each axis works out where its rows or columns come from."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from graphops.cpu.compiler.loader import Kernel, load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.computation import Replacement
from graphops.passes.half_precision import widen_halves
from graphops.steps.buffers import Buffer, row_major_strides
from graphops.steps.views.movement import clear
from graphops.steps.writer import WORD
from ops_registry import ops
from ops_registry.core.operation import settings_of
from ops_registry.core.sizes import equal
from ops_registry.image.resizing import Resizing

_Resize: TypeAlias = Callable[[TapeWriter, int, Buffer, Buffer], None]

lowers(ops.ResizeNearestNeighborGrad)(widen_halves)


@lowers(ops.ResizeBilinear)
def resize_in_float32(op: ops.ResizeBilinear, target: Target) -> Replacement:
    if op.images.dtype == np.float32:
        return None
    return ops.ResizeBilinear(ops.Cast(op.images, DstT=np.float32), op.size, **settings_of(op))


@lowers(ops.ResizeBilinearGrad)
def spread_in_float32(op: ops.ResizeBilinearGrad, target: Target) -> Replacement:
    if op.output.dtype == np.float32:
        return None
    spread = ops.ResizeBilinearGrad(op.grads, ops.Cast(op.original_image, DstT=np.float32), **settings_of(op))
    return ops.Cast(spread, DstT=op.output.dtype)


def _resizer(op: Resizing, target: Target, kernel: Kernel, scale: int = 1) -> _Resize:
    """Return what adds the steps of a kernel whose offsets count `scale` for each element."""
    interpolates = isinstance(op, ops.ResizeBilinear | ops.ResizeBilinearGrad)
    locate = load_kernel(target, f"image.resizing.{'locate_neighbors' if interpolates else 'locate_nearest'}")
    mapping = {"align_corners": op.align_corners, "half_pixel_centers": op.half_pixel_centers}

    def call(tape: TapeWriter, units: int, original: Buffer, resized: Buffer) -> None:
        if not resized.count:
            return
        _, height, width, channels = resized.shape
        strides = row_major_strides((*original.shape[:3], channels * scale))
        arguments: dict[str, Any] = {"height": height, "width": width, "channels": strides[2], "image_size": strides[0]}
        for axis, name in ((1, "row"), (2, "column")):
            old, new, shares = original.shape[axis], resized.shape[axis], {}
            offsets = arguments[f"{name}s"] = tape.allocate(WORD, (new, 1 + interpolates))
            if interpolates:
                shares["shares"] = arguments[f"{name}_shares"] = tape.allocate(np.dtype(np.float32), (new,))
            tape.call(locate, new, offsets=offsets, **shares, old=old, new=new, stride=strides[axis], **mapping)
        tape.call(kernel, units, resized.count / units, original=original, resized=resized, **arguments)

    return call


@binds(ops.ResizeBilinear, ops.ResizeNearestNeighbor)
def resize(op: Resizing, target: Target) -> Bind:
    dtype = op.input_tensors[0].dtype
    if isinstance(op, ops.ResizeBilinear):
        call = _resizer(op, target, load_kernel(target, "image.resizing.bilinear", T=dtype))
    else:
        call = _resizer(op, target, load_kernel(target, "image.resizing.nearest"), dtype.itemsize)

    def bind(tape: TapeWriter, images: Buffer, size: Buffer, out: Buffer) -> None:
        if equal(out.shape[1], images.shape[1]) * equal(out.shape[2], images.shape[2]):
            out.share(images)
        else:
            call(tape, out.shape[0] * out.shape[1], images, out)

    return bind


@binds(ops.ResizeBilinearGrad, ops.ResizeNearestNeighborGrad)
def gradient(op: Resizing, target: Target) -> Bind:
    name = "bilinear_gradient" if isinstance(op, ops.ResizeBilinearGrad) else "nearest_gradient"
    call = _resizer(op, target, load_kernel(target, f"image.resizing.{name}", T=op.input_tensors[0].dtype))

    def bind(tape: TapeWriter, grads: Buffer, sizes: Buffer, out: Buffer) -> None:
        clear(tape, out)
        call(tape, out.shape[0], out, grads)

    return bind
