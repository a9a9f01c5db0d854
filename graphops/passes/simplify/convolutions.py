"""Canonical convolutions: paddings and dilations become attrs, rather than ops of their own."""

from collections.abc import Sequence
from typing import Any

from graphops.internal_ops.computation import Replacement
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.sizes import elements_of
from ops_registry import Operation, Tensor, ops
from ops_registry.core import dtypes
from ops_registry.core.operation import settings_of
from ops_registry.nn.convolution import Convolution

_LIMIT = 2**15  # of a padding or a dilation, far below what a convolution refuses


def respell_depthwise(op: ops.Conv2D, context: Context) -> Replacement:
    """Groups of one channel each are a depthwise convolution, whose kernel does not need them to be wide."""
    channels, filter = op.image_dims("input", op.input.shape)[-1], op.filter.spec
    if not (channels and channels > 1 and filter.size and filter.concrete_shape[2:] == (1, channels)):
        return None
    if not dtypes.is_in(filter.dtype, dtypes.FLOATS) or len(set(op.spatial("strides"))) > 1:
        return None
    context.keep_checking(op)
    settings = {name: value for name, value in settings_of(op).items() if name != "use_cudnn_on_gpu"}
    return ops.DepthwiseConv2dNative(op.input, ops.Reshape(op.filter, [*filter.dims[:2], channels, 1]), **settings)


def zero_border(padded: Tensor) -> ops.PadV2 | None:
    """Return the node that has put +0 around a tensor, if its rank and their widths are known."""
    pad = padded.op
    if type(pad) is not ops.PadV2 or pad.input.shape is None:
        return None
    value = pad.constant_values.spec
    return pad if pad.paddings.spec.has_value and value.has_value and not any(value.array.tobytes()) else None


def absorb_padding(op: Convolution, context: Context) -> Replacement:
    """A border of zeros becomes explicit padding."""
    padded, axis = _before_new_axis(op.input)
    if not (pad := zero_border(padded)) or op.padding == "SAME":
        return None
    widths = _inserted(pad.paddings.spec.integers, axis, (0, 0))
    widths = [new + old for new, old in zip(widths, op.attrs["explicit_paddings"] or [0] * 8, strict=True)]
    if not _is_spatial(op, widths):
        return None
    return _rebuilt(op, pad.input, axis, [pad], widths)


def absorb_blocks(op: ops.BatchToSpaceND, context: Context) -> Replacement:
    """A convolution between SpaceToBatchND and its inverse is a dilated one, padded by what is not cropped again."""
    squeeze = op.input.op if type(op.input.op) is ops.Squeeze else None
    convolved = squeeze.input if squeeze else op.input
    conv = convolved.op
    if not isinstance(conv, ops.Conv2D | ops.DepthwiseConv2dNative) or not conv.built_in or not _is_plain(conv):
        return None
    blocks, axis = _before_new_axis(conv.input)
    spread = blocks.op
    if type(spread) is not ops.SpaceToBatchND or not context.is_private(op.input) or not context.is_private(convolved):
        return None
    squeezed = [position % 4 for position in squeeze.axis] if squeeze else [None]
    if squeezed != [axis] or axis not in (None, 1, 2) or not op.block_shape.spec.has_value:
        return None
    block, paddings, crops = op.block_shape.spec.integers, elements_of(spread.paddings), elements_of(op.crops)
    if spread.block_shape is not op.block_shape or len(block) != 2 - bool(squeeze) or not paddings or not crops:
        return None
    margins = [(padding - crop).constant for padding, crop in zip(paddings, crops, strict=True)]
    widths = _inserted([0, 0, *(-1 if margin is None else margin for margin in margins), 0, 0], axis, (0, 0))
    if not _is_spatial(conv, widths) or max(block) >= _LIMIT:
        return None
    context.keep_checking(spread)
    dilated = _rebuilt(conv, spread.input, axis, [spread, op], widths, dilations=_inserted([1, *block, 1], axis, [1]))
    return dilated if axis is None else ops.Squeeze(dilated, axis=[axis])


def _is_plain(op: Convolution) -> bool:
    return op.data_format == "NHWC" and op.padding == "VALID" and {*op.strides, *op.dilations} == {1}


def _is_spatial(op: Convolution, widths: Sequence[int]) -> bool:
    channels = 2 * op.data_format.index("C")
    return all(0 <= width < _LIMIT for width in widths) and not any([*widths[:2], *widths[channels : channels + 2]])


def _before_new_axis(images: Tensor) -> tuple[Tensor, int | None]:
    """Look through the ExpandDims that makes images of sequences. Return its input and its axis."""
    op = images.op
    if type(op) is ops.ExpandDims and op.axis.spec.has_value and images.shape is not None:
        return op.input, op.axis.spec.integer("axis") % 4
    return images, None


def _inserted(entries: Sequence[int], axis: int | None, entry: Sequence[int]) -> list[int]:
    """Return an attr that has entries for each axis, with those of a new axis."""
    return list(entries) if axis is None else [*entries[: axis * len(entry)], *entry, *entries[axis * len(entry) :]]


def _rebuilt(
    op: Convolution, x: Tensor, axis: int | None, absorbed: Sequence[Operation], widths: Sequence[int], **settings: Any
) -> Operation:
    if any(widths):
        settings |= {"padding": "EXPLICIT", "explicit_paddings": widths}
    rebuilt = type(op)(x if axis is None else ops.ExpandDims(x, axis), op.filter, **settings_of(op) | settings)
    rebuilt.origin = op.origin.absorbing(*(other.origin for other in absorbed))
    return rebuilt
