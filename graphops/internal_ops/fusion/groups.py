"""Fusion groups: the Fused node that stands for several ops, and the description of its work that equal nodes share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias, TypeVar, cast

from graphops.internal_ops.fusion.fusible import data_of, drops_axis, is_rowwise
from graphops.internal_ops.fusion.ir import FusionInstruction, FusionIR, FusionOperand
from graphops.internal_ops.fusion.slices import StaticSlice
from ops_registry import GraphOpsError, Operation, Tensor, ops
from ops_registry.core import Dims, Inputs, Spec, TypeList, dtypes, outputs, port, shapes
from ops_registry.core.inference import infer_outputs
from ops_registry.core.sizes import memoized
from ops_registry.nn.softmax import SoftmaxOp

_Shape: TypeAlias = tuple[int, ...]
_Error = TypeVar("_Error", bound=GraphOpsError)


class GroupInput(NamedTuple):
    """An operand of a group: one of the inputs of its node, read through some static slices."""

    input: int
    windows: tuple[StaticSlice, ...] = ()


class Output(NamedTuple):
    """An output of a group: a value of its fusion IR, and whether a reduction drops its last axis."""

    value: int
    drops_axis: bool


@dataclass(frozen=True, eq=False)
class Group:
    """All that a fused kernel needs to know of its node: the fusion IR, and where its operands and outputs lie.

    The first outputs are the results of the IR. The others are wanted only for their shapes.
    """

    fusion: FusionIR
    sources: tuple[GroupInput, ...]
    outputs: tuple[Output, ...]

    @cached_property
    def text(self) -> str:
        return str(self.fusion)


_shared_group = lru_cache(maxsize=256)(Group)


class GroupShapes(NamedTuple):
    """The shape of each of a group's `outputs`, and its iteration domain: what its operands broadcast to."""

    outputs: list[_Shape]
    domains: list[_Shape]


@memoized
def group_shapes(group: Group, input_shapes: tuple[_Shape, ...]) -> GroupShapes:
    """Apply a group's shape rule."""
    fusion, operands, found = group.fusion, _operand_shapes(group, input_shapes), GroupShapes([], [])
    for value, is_dropped in group.outputs:
        domain = cast(_Shape, shapes.broadcast("the operands", *[operands[number] for number in fusion.origins[value]]))
        is_reduced = fusion.depths[value] and fusion.uniform[value]
        found.domains.append(domain)
        found.outputs.append(domain[:-1] if is_dropped else (*domain[:-1], 1) if is_reduced else domain)
    return found


def _operand_shapes(group: Group, input_shapes: Sequence[_Shape]) -> list[_Shape]:
    found = []
    for source in group.sources:
        shape = input_shapes[source.input]
        for window in source.windows:
            shape = window.result_shape(shape)
        found.append(shape)
    return found


def operands_of(nodes: Sequence[Operation]) -> list[Tensor]:
    """Return the tensors that the ops of a group read from outside it."""
    made = {node.as_tensor() for node in nodes}
    return list(dict.fromkeys(tensor for node in nodes for tensor in data_of(node) if tensor not in made))


def describe(
    nodes: Sequence[Operation],
    sources: Sequence[GroupInput],
    results: Sequence[Tensor],
    unread: Sequence[Tensor] = (),
) -> Group:
    """Describe `nodes`, which are in order, given the source of each of their operands.

    The outputs are `results`, and then the tensors that are `unread` but for their shape.
    """
    tensors = operands_of(nodes)
    reduces = any(is_rowwise(node) or isinstance(node, SoftmaxOp) for node in nodes)
    operands = [
        FusionOperand(dtypes.name_of(tensor.dtype), _step(tensor, source, reduces, alone=len(nodes) == 1))
        for tensor, source in zip(tensors, sources, strict=True)
    ]
    numbers = {tensor: number for number, tensor in enumerate(tensors)}
    steps: list[FusionInstruction] = []

    def add(name: str, dtype: str, *arguments: int) -> int:
        steps.append(FusionInstruction("AddV2" if name == "Add" else name, dtype, arguments))
        return len(operands) + len(steps) - 1

    for node in nodes:
        result, arguments = node.as_tensor(), [numbers[tensor] for tensor in data_of(node)]
        spell = _softmax if isinstance(node, SoftmaxOp) else lambda add, *step: add(*step)
        numbers[result] = spell(add, node.type, dtypes.name_of(result.dtype), *arguments)
    fusion = FusionIR(tuple(operands), tuple(steps), tuple(numbers[tensor] for tensor in results))
    described = tuple(Output(numbers[tensor], drops_axis(tensor.op)) for tensor in (*results, *unread))
    return _shared_group(fusion, tuple(sources), described)


def _step(operand: Tensor, source: GroupInput, reduces: bool, alone: bool) -> int | None:
    """Return how far an operand advances along a row, if that is known and worth a kernel of its own.

    An op that is `alone` gains less from knowing that an operand advances than from sharing its kernel.
    """
    width = operand.shape[-1] if operand.shape else None
    if operand.spec.size == 1 or (reduces and width == 1):
        return 0
    is_repeated = any(window.multiples for window in source.windows)
    return None if alone or is_repeated or width in (None, 1) else 1


def _softmax(add: Callable[..., int], name: str, dtype: str, logits: int) -> int:
    """Spell Softmax or LogSoftmax as instructions, and return the number of the result."""
    wide = "float32" if dtype in dtypes.HALVES else dtype
    shifted = add("Sub", wide, logits, add("Peak", dtype, logits))
    weights = add("Decay", wide, shifted)
    total = add("Sum", wide, weights)
    if name == ops.LogSoftmax.type:
        return add("Sub", dtype, shifted, add("Log", wide, total))
    return add("Mul", dtype, weights, add("Reciprocal", wide, total))


class Fused(Operation, registered=False):
    """Does the work of the ops `nodes` in one kernel. Its outputs stand for the tensors `replaced`."""

    inputs: Inputs = port(TypeList("Tin"))
    results = outputs(TypeList("Tout"))

    def __init__(
        self,
        group: Group,
        nodes: Sequence[Operation],
        inputs: Sequence[Tensor],
        replaced: Sequence[Tensor],
        views: Collection[Operation],
    ) -> None:
        self.group, self.nodes, self.replaced = group, nodes, replaced
        last = nodes[-1]
        attrs = {"Tin": tuple(t.dtype for t in inputs), "Tout": tuple(t.dtype for t in replaced)}
        origin = last.origin.absorbing(*(op.origin for op in (*views, *nodes)))
        self._join(last.graph, f"{last.name}:fused", inputs, attrs, (), origin)

    def _output_specs(self) -> list[Spec]:
        return [Spec(tensor.dtype, tensor.shape) for tensor in self.replaced]

    def infer(self, inputs: tuple[Spec, ...]) -> Sequence[Dims]:
        return group_shapes(self.group, tuple([spec.concrete_shape for spec in inputs])).outputs

    def blame(self, error: _Error, inputs: Sequence[Spec]) -> _Error:
        """Return the error of the node that refuses these shapes. Their own shape rules run only now."""
        found = _operand_shapes(self.group, [spec.concrete_shape for spec in inputs])
        specs = {t: Spec(t.dtype, shape) for t, shape in zip(operands_of(self.nodes), found, strict=True)}
        try:
            for node in self.nodes:
                given = [specs.get(tensor, tensor.spec) for tensor in node.input_tensors]
                (specs[node.as_tensor()],) = infer_outputs(node, given)
        except type(error) as refusal:
            return refusal
        return super().blame(error, inputs)
