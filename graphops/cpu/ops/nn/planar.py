"""Convolutions with few outputs, which would leave most of a panel empty. They run on planar copies of their images."""

from math import prod

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.ops.linalg.epilogues import with_epilogue
from graphops.cpu.ops.linalg.panels import Epilogue
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.convolution import PlanarConvolution
from graphops.internal_ops.epilogue import curve_of
from graphops.internal_ops.packing import filter_panels_dims, tile_cost
from graphops.steps.buffers import Buffer, View
from graphops.steps.views.movement import copy_across, zeros
from graphops.steps.views.windows import channels_last, extent
from ops_registry import ops
from ops_registry.nn.convolution import Convolution

_MOST_OUTPUTS = 24
_USUAL_SIZE = 32  # of an axis that only a run will tell
_FEWEST_ROWS = 3.5  # A step for fewer outputs takes as long, since it waits for its loads.
_CYCLES_TO_TRANSPOSE = 0.5  # for each element
_CYCLES_TO_START = 500
_MULTIPLIES_PER_NANOSECOND = 48


def suits_planes(op: Convolution, target: Target) -> bool:
    """Return whether what is known of a convolution's shapes allows it, and promises a gain."""
    filter = op.filter.spec
    if type(op) is not ops.Conv2D or filter.dtype != np.float32 or not filter.size or set(op.spatial("strides")) != {1}:
        return False
    *lengths, depth, outputs = filter.concrete_shape
    if outputs > _MOST_OUTPUTS or op.image_dims("input", op.input.spec.shape)[-1] != depth:
        return False
    batch, rows, columns, _ = op.image_dims("output", op.output.spec.shape)
    rows, columns, width = rows or _USUAL_SIZE, columns or _USUAL_SIZE, target.panel_width(filter.dtype)
    row_dilation, dilation = op.spatial("dilations")
    pitch, cycles_per_step = columns + (lengths[1] - 1) * dilation, target.panel_vectors / 2
    direct = rows * columns * tile_cost(lengths[0], filter_panels_dims(filter.concrete_shape, 1, dilation, width)[1:])
    planar = -(-rows * pitch // width) * prod(lengths) * depth * max(outputs, _FEWEST_ROWS)
    moved = (rows + (lengths[0] - 1) * row_dilation) * pitch * (depth + outputs)
    overhead = moved * _CYCLES_TO_TRANSPOSE + _CYCLES_TO_START / (batch or 1)
    return planar * cycles_per_step + overhead < direct * cycles_per_step


@binds(PlanarConvolution)
def planar_convolution(op: PlanarConvolution, target: Target) -> Bind:
    dtype = op.output.dtype
    kernel, width = load_kernel(target, "nn.planar.convolve", T=dtype, curve=curve_of(op)), target.panel_width(dtype)

    def bind(tape: TapeWriter, input: Buffer, filter: Buffer, out: Buffer, epilogue: Epilogue) -> None:
        if not out.count:
            return
        images, result = channels_last(op, input), channels_last(op, out)
        (batch, *_, depth), outputs = images.shape, filter.shape[-1]
        rows, columns = op.windows(images.shape[1:-1], filter.shape[:-2])
        pitch = extent(columns)
        strips = ((rows.places - 1) * pitch + columns.places - 1) // width + 1
        plane = (extent(rows) * pitch // (2 * width) + 2) * 2 * width + target.lanes(dtype)  # A strip may overhang.
        planes, sums = zeros(tape, dtype, (batch, depth, plane)), tape.allocate(dtype, (batch, outputs, strips * width))
        inside = View(planes, images.shape, (depth * plane, pitch, 1, plane), rows.before * pitch + columns.before)
        copy_across(tape, images.transposed([0, 3, 1, 2]), inside.transposed([0, 3, 1, 2]))
        loops = [
            (rows.length, rows.dilation * pitch, columns.length * depth * outputs),
            (columns.length, columns.dilation, depth * outputs),
            (depth, plane, outputs),
        ]
        tape.call(
            kernel,
            batch * strips,
            filter.count * width / _MULTIPLIES_PER_NANOSECOND,
            planes=planes,
            filter=filter,
            out=sums,
            loops=[word for loop in sorted(loops, key=lambda loop: loop[0]) for word in loop],  # the longest innermost
            image_size=depth * plane,
            strips=strips,
            outputs=outputs,
            **epilogue.without_residual(),
        )
        copy_across(tape, View(sums, result.shape, (outputs * strips * width, pitch, 1, strips * width)), result)

    return with_epilogue(op, target, bind)
