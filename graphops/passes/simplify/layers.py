"""Batch norm folding: scales and shifts of each channel move into the weights and the bias before them.

What is left is a product, one AddV2 of a bias, an activation, and only then any changes of shape. FoldSteps decides by
value whether it may fold: at once for constants, and for variables whenever they change. Then an UnlessFolded node
after the product holds the steps as they were.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import prod

from graphops.internal_ops.channels import FoldSteps, UnlessFolded
from graphops.internal_ops.computation import Computation, Replacement
from graphops.passes.expand import values_read
from graphops.passes.invariants import invariant_tensors
from graphops.passes.simplify.arithmetic import FULL_FLOATS
from graphops.passes.simplify.thresholds import thresholded_tensors
from ops_registry import Operation, Tensor, ops
from ops_registry.array.shaping import Reshaping
from ops_registry.core import Array, dtypes, shapes
from ops_registry.core.inference import evaluate
from ops_registry.core.literal import Literal
from ops_registry.linalg.matmul import MatrixProduct
from ops_registry.nn.activations import Activation
from ops_registry.nn.windows import Windowed

_MAX_STEPS = 16
_WEIGHTS = 1  # Every product takes them as this input.


@dataclass
class _Layer:
    """A product, and the nodes after it whose values nothing else reads."""

    product: Operation
    channels: tuple[int, ...]  # the last sizes of the weights, with 1 for an axis that is summed
    steps: dict[Operation, int] = field(default_factory=dict)  # with the position of the input that is the data
    activation: Operation | None = None
    crosses_views: bool = False

    @property
    def axis(self) -> int:
        """The axis of the product's channels."""
        return 1 if isinstance(self.product, Windowed) and not self.product.data_format.endswith("C") else -1

    @property
    def can_fold(self) -> bool:
        """Whether there is more than a bias, which needs no arithmetic."""
        return len(self.steps) > 1 or any(map(_is_scale, self.steps))

    def channel_sizes(self, x: Tensor) -> list[int | None] | None:
        """Return the shape of `x` with 1 for each axis that is no part of the channels, if they fill whole axes."""
        dims = x.spec.dims
        axes = range(1, 2) if self.axis == 1 else _last_axes(dims, prod(self.channels))
        return None if axes is None else [size if axis in axes else 1 for axis, size in enumerate(dims)]

    def is_per_channel(self, x: Tensor, values: Tensor) -> bool:
        """Return whether `values` broadcast to `x`, and differ only from channel to channel."""
        if x.shape is None or values.spec.size is None or values.spec.rank > len(x.shape):
            return False
        sizes = self.channel_sizes(x)
        return sizes is not None and all(a in (1, b) for a, b in zip(values.spec.dims[::-1], sizes[::-1], strict=False))

    def operand(self, op: Operation) -> Tensor:
        """Return a step's operand as a vector, with an element for each channel. A Sub adds the negative."""
        values, count = op.input_tensors[1 - self.steps[op]], prod(self.channels)
        if values.spec.size != count:
            values = ops.BroadcastTo(values, self.channel_sizes(op.as_tensor()) or []).output
        values = _reshaped(values, (count,))
        return -values if isinstance(op, ops.Sub) else values


def fold_layers(computation: Computation, invariant: Collection[Tensor]) -> bool:
    """Fold the steps whose operands follow from `invariant` inputs and constants. Return whether anything changed."""
    operations = computation.operations()
    finder = _LayerFinder(computation, operations, invariant)
    layers = {op: layer for op in operations if (layer := finder.layer_of(op))}
    absorbed: dict[Operation, int] = {}

    def rule(op: Operation) -> Replacement:
        if op in absorbed:
            return op.input_tensors[absorbed[op]]
        if op not in layers or (result := _rebuilt(layer := layers[op])) is None:
            return None
        absorbed.update(layer.steps | ({layer.activation: 0} if layer.activation else {}))
        return result

    return bool(layers) and computation.rewrite(rule, operations)


class _LayerFinder:
    def __init__(
        self, computation: Computation, operations: Sequence[Operation], invariant: Collection[Tensor]
    ) -> None:
        self._fetched, self._invariant = set(computation.outputs), invariant_tensors(operations, invariant)
        self._thresholded = thresholded_tensors(operations)
        self._readers: dict[Tensor, list[Operation]] = defaultdict(list)
        for op in operations:
            for tensor in values_read(op):
                self._readers[tensor].append(op)

    def layer_of(self, product: Operation) -> _Layer | None:
        """Return the layer that a node starts, unless it is as plain as it can be."""
        if not (channels := _weight_channels(product)):
            return None
        layer, x = _Layer(product, channels), product.as_tensor()
        if x in self._invariant or product.input_tensors[_WEIGHTS] not in self._invariant:
            return None
        if not dtypes.is_in(x.dtype, FULL_FLOATS) or not x.shape or x.shape[layer.axis] != prod(channels):
            return None
        self._follow(layer)
        is_plain = all(
            type(op) is ops.AddV2 and op.y.shape == _bias_shape(layer) and not layer.can_fold for op in layer.steps
        )
        return None if is_plain and not layer.crosses_views else layer

    def _follow(self, layer: _Layer) -> None:
        x, has_views = layer.product.as_tensor(), False
        while x not in self._fetched and len(self._readers[x]) == 1 and len(layer.steps) < _MAX_STEPS:
            [op] = self._readers[x]
            position = next(place for place, tensor in enumerate(op.input_tensors) if tensor is x)
            if not op.built_in:
                return
            if isinstance(op, Reshaping) and not position and layer.axis == -1:
                has_views = True
            elif self._is_step(layer, op, position):
                layer.steps[op], layer.crosses_views = position, has_views
            else:
                if has_views and isinstance(op, Activation | ops.Sigmoid | ops.Tanh):
                    layer.activation, layer.crosses_views = op, True
                return
            x = op.as_tensor()

    def _is_step(self, layer: _Layer, op: Operation, position: int) -> bool:
        if not (isinstance(op, ops.AddV2 | ops.Mul) or (isinstance(op, ops.Sub | ops.RealDiv) and not position)):
            return False
        is_first_shift = not layer.steps and isinstance(op, ops.AddV2 | ops.Sub)  # It becomes the bias, bit for bit.
        if op.as_tensor() in self._thresholded and not is_first_shift:
            return False
        values = op.input_tensors[1 - position]
        return values in self._invariant and layer.is_per_channel(op.input_tensors[position], values)


def _rebuilt(layer: _Layer) -> Tensor | None:
    """Return the product after its steps and its activation, or None if they are constants that must not be folded."""
    operands = list(map(layer.operand, layer.steps))
    if not layer.can_fold:
        y, biases = _with_weights(layer, layer.product.input_tensors[_WEIGHTS]), operands
    elif folded := _folded(layer, ops.Pack(operands).output):
        y, *biases = folded
    else:
        return None
    if shifts := [op.origin for op in layer.steps if not _is_scale(op)]:
        y = y + _reshaped(biases[0], _bias_shape(layer))
        y.op.origin = shifts[0].absorbing(*shifts[1:])
    if activation := layer.activation:
        y = activation.copy(y.op.graph, y.op.graph.unique_name(activation.type), [y], ()).as_tensor()
    return y


def _folded(layer: _Layer, operands: Tensor) -> tuple[Tensor, Tensor] | None:
    """Return the product, and the bias that is yet to be added to it."""
    weights, steps = (
        layer.product.input_tensors[_WEIGHTS],
        [op.type if _is_scale(op) else "AddV2" for op in layer.steps],
    )
    fold = FoldSteps(weights, operands, steps=steps, run=weights.spec.concrete_shape[-1] // layer.channels[-1])
    if (values := _constant_values(fold)) is None:
        y = UnlessFolded(_with_weights(layer, fold.folded), fold.is_folded, operands, steps=steps, axis=layer.axis).y
        return y, fold.bias
    *arrays, is_folded = values
    weights, bias = (ops.Const(value=Literal.of(array), dtype=array.dtype).output for array in arrays)
    return (_with_weights(layer, weights), bias) if is_folded else None


def _is_scale(op: Operation) -> bool:
    return isinstance(op, ops.Mul | ops.RealDiv)


def _with_weights(layer: _Layer, weights: Tensor) -> Tensor:
    product, inputs = layer.product, list(layer.product.input_tensors)
    inputs[_WEIGHTS] = weights
    copy = product.copy(product.graph, product.graph.unique_name(product.type), inputs, ())
    copy.origin = product.origin.absorbing(*(op.origin for op in layer.steps if _is_scale(op)))
    return copy.as_tensor()


def _constant_values(node: Operation) -> list[Array] | None:
    """Compute a node's outputs by the references, if they depend on no input."""
    operations = Computation(node.graph, [], list(node.output_tensors)).operations()
    if not all(op.input_tensors or isinstance(op, ops.Const) for op in operations):
        return None
    values: dict[Tensor, Array] = {}
    for op in operations:
        values.update(zip(op.output_tensors, evaluate(op, [values[t] for t in op.input_tensors]), strict=True))
    return [values[tensor] for tensor in node.output_tensors]


def _bias_shape(layer: _Layer) -> tuple[int, ...]:
    later_axes = layer.product.as_tensor().spec.rank - 2 if layer.axis == 1 else 0
    return (prod(layer.channels), *[1] * later_axes)


def _reshaped(values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return values if values.shape == shape else ops.Reshape(values, shape).output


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
