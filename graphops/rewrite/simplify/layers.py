"""Scales and shifts of each channel, such as batch norm, folded into the weights and the bias before them.

What is left is a product, one AddV2 of a bias, an activation, and only then any changes of shape.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from graphops.rewrite.computation import Replacement
from graphops.rewrite.simplify.arithmetic import FULL_FLOATS
from graphops.rewrite.simplify.context import Context
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Operand, dtypes, shapes
from ops_registry.elementwise import Binary
from ops_registry.matmul import MatrixProduct
from ops_registry.shaping import Reshaping
from ops_registry.windows import Windowed

_MAX_VIEWS = 4
_MAX_ABSORBED = 16  # Each goes over all the weights again, and over the names of those before it.
_WEIGHTS = 1  # Every product takes them as this input.


class Layer(NamedTuple):
    """Nodes that lead to `output`, and whose values nothing else reads."""

    product: Operation
    bias: Operation | None
    first_view: Operation | None
    output: Tensor
    weight_channels: tuple[int, ...]  # the last sizes of the weights, with 1 for an axis that is summed
    axes: range  # those of `output` that make up the channels

    @property
    def bias_shape(self) -> tuple[int, ...]:
        return (prod(self.weight_channels), *[1] * (self.output.spec.rank - self.axes.stop))

    def is_per_channel(self, values: Tensor) -> bool:
        """Return whether `values` broadcast to the output, and differ only from channel to channel."""
        dims = self.output.spec.dims
        if values.spec.size is None or values.spec.rank > len(dims):
            return False
        sizes = enumerate(values.spec.dims, len(dims) - values.spec.rank)
        return all(size == 1 or (axis in self.axes and size == dims[axis]) for axis, size in sizes)

    def spread(self, values: Tensor, shape: tuple[int, ...]) -> Tensor:
        """Return one of `values` for each channel, in this shape."""
        if values.spec.size != prod(shape):
            sizes = [size if axis in self.axes else 1 for axis, size in enumerate(self.output.spec.dims)]
            values = ops.BroadcastTo(values, sizes).output
        return values if values.shape == shape else ops.Reshape(values, shape).output


def fold_scale(op: Binary, context: Context) -> Replacement:
    """A Mul or a RealDiv goes into the weights and the bias."""
    if not (found := _layer_and_values(op, context)):
        return None
    layer, values = found
    if values.spec.has_value and not (np.isfinite(values.spec.array).all() and values.spec.array.all()):
        return None  # Infinite weights would give NaN for what is an infinity.
    for owner, shape in ((layer.product, layer.weight_channels), (layer.bias, layer.bias_shape)):
        if owner:
            _update(owner, type(op)(owner.input_tensors[_WEIGHTS], layer.spread(values, shape)), op, context)
    return layer.output


def fold_shift(op: Binary, context: Context) -> Replacement:
    """An addition or a subtraction joins the bias, or becomes it."""
    if not (found := _layer_and_values(op, context)):
        return None
    layer, values = found
    shift = layer.spread(-values if isinstance(op, ops.Sub) else values, layer.bias_shape)
    if layer.bias:
        _update(layer.bias, layer.bias.input_tensors[_WEIGHTS] + shift, op, context)
    elif layer.first_view:
        context.set_input(layer.first_view, 0, layer.product.as_tensor() + shift)
    else:
        return None if isinstance(op, ops.AddV2) and op.y is shift else layer.output + shift
    return layer.output


def activate_before_views(op: Operation, context: Context) -> Replacement:
    layer = _layer_before(op.input_tensors[0], context)
    if not layer or not layer.first_view:
        return None
    early = op.copy(op.graph, op.graph.unique_name(op.type), layer.first_view.input_tensors[:1], ())
    context.set_input(layer.first_view, 0, early.as_tensor())
    return layer.output


def _update(owner: Operation, weights: Operand, absorbed: Operation, context: Context) -> None:
    context.set_input(owner, _WEIGHTS, weights.as_tensor())
    owner.origin = owner.origin.absorbing(absorbed.origin)


def _layer_and_values(op: Binary, context: Context) -> tuple[Layer, Tensor] | None:
    commutes = not isinstance(op, ops.Sub | ops.RealDiv)
    x, values = (op.y, op.x) if commutes and context.is_steady(op.x) else (op.x, op.y)
    layer = _layer_before(x, context) if context.is_steady(values) else None
    return (layer, values) if layer and layer.is_per_channel(values) else None


def _layer_before(output: Tensor, context: Context) -> Layer | None:
    if output.shape is None or not dtypes.is_in(output.dtype, FULL_FLOATS):
        return None
    path, first_view, bias = [output], None, None
    while isinstance(path[-1].op, Reshaping) and path[-1].op.built_in and len(path) <= _MAX_VIEWS:
        first_view = path[-1].op
        path.append(first_view.input_tensors[0])
    if type(path[-1].op) is ops.AddV2:
        bias = path[-1].op
        path.append(bias.input_tensors[0])
    product = path[-1].op
    channels = _weight_channels(product)
    if not channels or not context.is_steady(product.input_tensors[_WEIGHTS]) or not all(map(context.is_private, path)):
        return None
    channels_first = isinstance(product, Windowed) and not product.data_format.endswith("C")
    axes = range(1, 2) if channels_first else _last_axes(output.shape, prod(channels))
    shape = path[-1].shape
    if axes is None or not shape or shape[1 if channels_first else -1] != prod(channels):
        return None
    if (channels_first and first_view) or len((bias or product).origin.absorbed) >= _MAX_ABSORBED:
        return None
    layer = Layer(product, bias, first_view, output, channels, axes)
    if bias and not (context.is_steady(bias.input_tensors[1]) and bias.input_tensors[1].shape == layer.bias_shape):
        return None
    return layer


def _weight_channels(op: Operation) -> tuple[int, ...] | None:
    is_product = isinstance(op, MatrixProduct | ops.Conv2D | ops.Conv3D | ops.DepthwiseConv2dNative)
    if not op.built_in or not (is_product or isinstance(op, ops.Conv2DBackpropInput | ops.Conv3DBackpropInputV2)):
        return None
    weights = op.input_tensors[_WEIGHTS].spec
    if not weights.size:
        return None
    rows, columns = weights.concrete_shape[-2:]
    if isinstance(op, ops.DepthwiseConv2dNative):
        return rows, columns
    return (rows, 1) if not is_product or (isinstance(op, MatrixProduct) and op.transposed[1]) else (columns,)


def _last_axes(dims: shapes.Dims, size: int) -> range | None:
    """Return the fewest last axes that hold `size` elements."""
    starts = (start for start in range(len(dims), -1, -1) if shapes.product(dims[start:]) == size)
    return next((range(start, len(dims)) for start in starts), None)
