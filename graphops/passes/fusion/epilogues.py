"""Epilogue fusion: moving the ops that follow a product or a convolution into its kernel.

Those are, in this order and each if it is there: an UnlessFolded, adding a bias, adding a residual, and an activation.
The fused node takes the place of the product, so any reshapes between them stay, and see the finished values.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphops.internal_ops.channels import UnlessFolded
from graphops.internal_ops.computation import Computation
from graphops.internal_ops.convolution import (
    FusedConvolution,
    FusedDepthwise,
    FusedPlanar,
    FusedWinograd,
    PackedConvolution,
    PlanarConvolution,
    WinogradConvolution,
)
from graphops.internal_ops.epilogue import NO_ACTIVATION
from graphops.internal_ops.fusion.fusible import is_pointwise, is_rowwise
from graphops.internal_ops.matmul import FusedProduct, PackedProduct
from graphops.internal_ops.quantized import (
    FusedQuantizedConvolution,
    FusedQuantizedProduct,
    QuantizedConvolution,
    QuantizedProduct,
)
from graphops.internal_ops.shape_check import Check
from graphops.internal_ops.unpacked import FusedBatchMatMul, FusedConv2D, FusedConv3D, FusedMatMul
from graphops.passes.fusion.gated_activations import find_gated_activation
from graphops.passes.fusion.uses import Uses
from ops_registry import Operation, Tensor, ops
from ops_registry.array.shaping import Reshaping, ShapeQuery
from ops_registry.core import dtypes
from ops_registry.core.scope import Scope, entered
from ops_registry.nn.normalization import BatchNormOp

_FUSED: dict[type[Operation], type[Operation]] = {
    PackedProduct: FusedProduct,
    PackedConvolution: FusedConvolution,
    QuantizedProduct: FusedQuantizedProduct,
    QuantizedConvolution: FusedQuantizedConvolution,
    PlanarConvolution: FusedPlanar,
    WinogradConvolution: FusedWinograd,
    ops.DepthwiseConv2dNative: FusedDepthwise,
}
_FUSED_UNPACKED: dict[type[Operation], type[Operation]] = {
    ops.MatMul: FusedMatMul,
    ops.BatchMatMulV2: FusedBatchMatMul,
    ops.Conv2D: FusedConv2D,
    ops.Conv3D: FusedConv3D,
    ops.DepthwiseConv2dNative: FusedDepthwise,
}
_NO_ACTIVATION = dict(zip(("curve", "slope", "low", "high"), NO_ACTIVATION, strict=True))
_CLAMPS: dict[type[Operation], dict[str, float]] = {ops.Relu: {"low": 0.0}, ops.Relu6: {"low": 0.0, "high": 6.0}}


@dataclass
class _Chain:
    """A product and what it has absorbed so far. `tensors` are its result and all that follow, in order."""

    head: Operation
    tensors: list[Tensor]
    absorbed: dict[Operation, Tensor] = field(default_factory=dict)  # with the input that comes to stand for each
    guard: UnlessFolded | None = None
    bias: Tensor | None = None
    residual: Tensor | None = None
    adder: Operation | None = None
    activation: dict[str, Any] = field(default_factory=dict)

    def take(self, op: Operation) -> None:
        self.absorbed[op] = self.tensors[-1]
        self.tensors.append(op.as_tensor())


def fuse_epilogues(computation: Computation, on_tape: set[Operation]) -> None:
    """Fuse each product or convolution with its epilogue, as far as their nodes are `on_tape`."""
    _fuse(computation, on_tape, _takes_epilogue, lambda chain, uses: True)


def fuse_unpacked_epilogues(computation: Computation, on_tape: set[Operation]) -> None:
    """The same for a device that packs no weights, and needs a launch for the epilogue of a library's product."""
    _fuse(computation, on_tape, takes_unpacked_epilogue, _may_save_a_launch)


def takes_unpacked_epilogue(op: Operation) -> bool:
    """Return whether `fuse_unpacked_epilogues` can start from a node."""
    return type(op) in _FUSED_UNPACKED and dtypes.is_in(op.as_tensor().dtype, dtypes.FLOATS)


def _may_save_a_launch(chain: _Chain, uses: Uses) -> bool:
    """It saves none if a group of elementwise ops comes next, which can do the same work."""
    last = chain.tensors[-1]
    joins_group = last.op in chain.absorbed and any(
        is_pointwise(op) or is_rowwise(op) for op in uses.free_readers(last)
    )
    return chain.guard is not None or not joins_group


def _fuse(
    computation: Computation,
    on_tape: set[Operation],
    is_head: Callable[[Operation], bool],
    pays: Callable[[_Chain, Uses], bool],
) -> None:
    if not any(map(is_head, on_tape)):
        return
    operations = computation.operations()
    uses = Uses(computation, operations, on_tape)
    successors: dict[Tensor, Tensor] = {}
    fused: list[Operation] = []
    for op in reversed(operations):  # Of two products that are added, the later takes the earlier as its residual.
        if is_head(op) and op in uses.free and (chain := _follow(op, uses)).absorbed and pays(chain, uses):
            uses.free.difference_update(chain.absorbed)
            fused += _fused(chain)
            on_tape.add(fused[-1])
            successors[op.as_tensor()] = fused[-1].as_tensor()
            for member, tensor in chain.absorbed.items():
                successors[member.as_tensor()] = successors.get(tensor, tensor)
    for op in (*operations, *fused):
        if not successors.keys().isdisjoint(op.input_tensors):
            computation.graph.rewire(op, [successors.get(tensor, tensor) for tensor in op.input_tensors])
    computation.outputs = [successors.get(tensor, tensor) for tensor in computation.outputs]


def _takes_epilogue(op: Operation) -> bool:
    return type(op) in _FUSED and op.as_tensor().dtype.kind == "f"


def _follow(head: Operation, uses: Uses) -> _Chain:
    chain = _Chain(head, [head.as_tensor()])
    if isinstance(head, ops.DepthwiseConv2dNative) and (head.filter.spec.shape or (None,))[-1] != 1:
        return chain
    while len(readers := uses.readers(tensor := chain.tensors[-1])) == 1:
        op = readers[0]
        if isinstance(op, Reshaping) and op.input_tensors[0] is tensor:
            chain.tensors.append(op.as_tensor())
        elif isinstance(op, UnlessFolded) and tensor.op is head and _has_channels_last(head):
            chain.guard = op
            chain.take(op)
        elif type(op) in _CLAMPS:
            chain.activation = _CLAMPS[type(op)]
            chain.take(op)
            return chain
        elif isinstance(op, ops.AddV2 | ops.Add) and _take_addend(chain, op, uses):
            chain.take(op)
        else:
            return chain
    _take_leaky_relu(chain, uses)
    _take_gated_activation(chain, uses)
    return chain


def _take_addend(chain: _Chain, op: Operation, uses: Uses) -> bool:
    """Make the other input of a sum the bias or the residual, and return whether it can be either."""
    tensor = chain.tensors[-1]
    [addend] = (other for other in op.input_tensors if other is not tensor)
    own, shape, added = chain.tensors[0].spec.shape, tensor.spec.shape, addend.spec.shape
    if not (own and shape and added) or chain.residual is not None or not _has_channels_last(chain.head):
        return False
    watchers = [watcher for seen in chain.tensors for watcher in uses.of_shape[seen]]
    if uses.is_computed(addend) and any(isinstance(watcher, ShapeQuery) for watcher in watchers):
        return False  # It may have been computed from the shape of the product, which would make a cycle.
    is_row = own[-1] is not None and own[-1] == shape[-1] == added[-1] == addend.spec.size
    if is_row and len(added) <= len(shape) and chain.bias is None:
        chain.bias = addend
        return True
    if added != shape or isinstance(chain.head, ops.DepthwiseConv2dNative | PlanarConvolution):
        return False
    # Where sizes are unknown a residual may enlarge the result, which must matter to no node that saw the smaller one.
    if chain.tensors[0].spec.size is None or tensor.spec.size is None:
        is_reshaped = len(chain.tensors) > len(chain.absorbed) + 1
        if is_reshaped or shape[-1] is None or not all(map(_checks_only_columns, watchers)):
            return False
    chain.residual, chain.adder = addend, op
    return True


def _has_channels_last(op: Operation) -> bool:
    return bool(op.attrs.get("data_format", "C").endswith("C"))


def _checks_only_columns(op: Operation) -> bool:
    if not (isinstance(op, Check) and isinstance(op.checked, ops.BiasAdd | BatchNormOp)):
        return False
    axes = op.orders.get(0) or range(op.input_tensors[0].spec.rank)
    return axes[-1 if _has_channels_last(op.checked) else 1] == len(axes) - 1


def _take_leaky_relu(chain: _Chain, uses: Uses) -> None:
    """Absorb `SelectV2(x > 0, x, x * slope)`, the expansion of LeakyRelu."""
    x = chain.tensors[-1]
    readers = {type(op): op for op in uses.readers(x)}
    if len(uses.readers(x)) != 3 or readers.keys() != {ops.Greater, ops.Mul, ops.SelectV2}:
        return
    test, scaling, choice = readers[ops.Greater], readers[ops.Mul], readers[ops.SelectV2]
    slope = _scalar(next(factor for factor in scaling.input_tensors if factor is not x))
    if slope is None or _scalar(test.input_tensors[1]) != 0:
        return
    is_private = all(uses.readers(op.as_tensor()) == [choice] for op in (test, scaling))
    if is_private and choice.input_tensors == (test.as_tensor(), x, scaling.as_tensor()):
        chain.activation = {"slope": slope}
        chain.take(choice)


def _take_gated_activation(chain: _Chain, uses: Uses) -> None:
    """Its constants are matched as closely as float32 holds them, and its products may be rounded in another order."""
    x = chain.tensors[-1]
    if x.dtype == np.float32 and not chain.activation and (found := find_gated_activation(x, uses.readers)):
        curve, nodes = found
        if nodes[-1].as_tensor() not in uses.thresholded:
            chain.activation = {"curve": curve}
            for op in nodes:
                chain.take(op)


def _scalar(tensor: Tensor) -> float | None:
    return float(tensor.op.value.array) if isinstance(tensor.op, ops.Const) and tensor.spec.shape == () else None


def _fused(chain: _Chain) -> list[Operation]:
    """Return the new nodes, of which the last replaces the product."""
    head, graph, residual, nodes = chain.head, chain.head.graph, chain.residual, list[Operation]()
    origin = head.origin.absorbing(*(op.origin for op in chain.absorbed))
    if residual is not None and residual.spec.shape != (shape := head.as_tensor().spec.shape):
        with entered(Scope(graph, origin=origin)):
            nodes.append(ops.Reshape(residual, list(shape or ())))
        residual = nodes[0].as_tensor()
    addends = [tensor for tensor in (chain.bias, residual) if tensor is not None]
    counts = {"biases": int(chain.bias is not None), "residuals": int(residual is not None)}
    guard = {"guards": int(chain.guard is not None), "channel_steps": chain.guard.steps if chain.guard else ()}
    inputs = [*head.input_tensors, *addends, *(chain.guard.input_tensors[1:] if chain.guard else ())]
    attrs = head.attrs | counts | guard | _NO_ACTIVATION | chain.activation | {"adder": chain.adder}
    name = graph.unique_name(f"{head.name}/fused")
    return [*nodes, (_FUSED | _FUSED_UNPACKED)[type(head)].restore(graph, name, inputs, attrs, (), origin)]
