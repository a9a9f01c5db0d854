"""CropAndResize and its gradients."""

from math import prod
from typing import Any

import numpy as np

from graphops.cpu.compiler.loader import Kernel, load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.steps.buffers import Buffer
from graphops.steps.views.movement import clear
from ops_registry import Operation, ops
from ops_registry.image.cropping import bad_box

_FLOAT = np.dtype(np.float32)


def _call(tape: TapeWriter, kernel: Kernel, units: int, image: Buffer, crops: Buffer, **others: Any) -> None:
    """Add a step whose units share the work on all the crops evenly."""
    cost = prod(crops.shape[:3]) * (8 + crops.shape[3] / 4) / max(units, 1)
    sizes = [*image.shape, *crops.shape[:3]]
    tape.call(kernel, units, cost, bad_box(image.shape[0]), image=image, crops=crops, sizes=sizes, **others)


@binds(ops.CropAndResize)
def crop(op: ops.CropAndResize, target: Target) -> Bind:
    kernel = load_kernel(target, "image.cropping.crop", T=op.image.dtype, R=_FLOAT)
    settings = {"nearest": op.method == "nearest", "outside": op.extrapolation_value}

    def bind(tape: TapeWriter, image: Buffer, boxes: Buffer, box_ind: Buffer, size: Buffer, crops: Buffer) -> None:
        _call(tape, kernel, prod(crops.shape[:2]), image, crops, boxes=boxes, box_ind=box_ind, **settings)

    return bind


@lowers(ops.CropAndResizeGradImage)
def sum_in_single_precision(op: ops.CropAndResizeGradImage, target: Target) -> Operation | None:
    if op.output.dtype == _FLOAT:
        return None
    return ops.Cast(ops.CropAndResizeGradImage(*op.input_tensors, T=_FLOAT, method=op.method), DstT=op.T)


@binds(ops.CropAndResizeGradImage)
def image_gradient(op: ops.CropAndResizeGradImage, target: Target) -> Bind:
    kernel = load_kernel(target, "image.cropping.image_gradient", R=_FLOAT)

    def bind(tape: TapeWriter, grads: Buffer, boxes: Buffer, box_ind: Buffer, size: Buffer, image: Buffer) -> None:
        clear(tape, image)
        _call(tape, kernel, 1, image, grads, boxes=boxes, box_ind=box_ind, nearest=op.method == "nearest")

    return bind


@binds(ops.CropAndResizeGradBoxes)
def box_gradient(op: ops.CropAndResizeGradBoxes, target: Target) -> Bind:
    kernel = load_kernel(target, "image.cropping.box_gradient", T=op.image.dtype, R=_FLOAT)

    def bind(tape: TapeWriter, grads: Buffer, image: Buffer, boxes: Buffer, box_ind: Buffer, out: Buffer) -> None:
        _call(tape, kernel, box_ind.count, image, grads, boxes=boxes, box_ind=box_ind, out=out)

    return bind
