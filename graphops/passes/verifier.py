"""The IR verifier: it checks the graph after every pass, and names the pass that has broken it.

A fault in a pass would otherwise show much later, as a wrong answer or as an error in another pass.
The tests set `enabled`. Users do not pay for it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from graphops.internal_ops.computation import Computation
from graphops.internal_ops.control_flow import LoweredControlFlow
from graphops.internal_ops.shape_check import Check
from graphops.passes.in_place import InPlaceUpdates
from ops_registry import InvalidArgumentError, Operation, Tensor, ops
from ops_registry.core import Spec, dtypes, shapes
from ops_registry.core.inference import infer_outputs
from ops_registry.state.variables import VariableOp, VariableRead, VariableWrite

enabled = False

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_BECOME_VALUES = (
    VariableOp,
    VariableRead,
    VariableWrite,
    ops.TensorArrayV3,
    ops.TensorArrayScatterV3,
    ops.TensorArrayReadV3,
    ops.TensorArrayGatherV3,
    ops.TensorArraySizeV3,
)
"""The stateful ops that a pass may drop, having turned their state into plain tensors."""


class BrokenGraphError(AssertionError):
    """A pass has left an invalid graph. It is no GraphOpsError, since the fault is never the user's."""


def run_pass(
    rewrite: Callable[Concatenate[Computation, _Arguments], _Result],
    computation: Computation,
    /,
    *arguments: _Arguments.args,
    **keywords: _Arguments.kwargs,
) -> _Result:
    """Apply a pass and return its result. If the verifier is enabled, check the graph afterwards."""
    if not enabled:
        return rewrite(computation, *arguments, **keywords)
    before = _GraphSnapshot.of(computation)
    result = rewrite(computation, *arguments, **keywords)
    updates = result.computation if isinstance(result, InPlaceUpdates) else None
    if fault := next(_faults(computation, before, updates), None):
        raise BrokenGraphError(f"the pass {rewrite.__name__} has broken the graph: {fault}")
    return result


class _NodeState(NamedTuple):
    """All that a node's shape rule depends on and gives. While it stays the same, the rule is not run again."""

    attrs: Mapping[str, object]
    inputs: list[Spec]
    outputs: list[Spec]


def _state_of(op: Operation) -> _NodeState:
    return _NodeState(op.attrs, [t.spec for t in op.input_tensors], [t.spec for t in op.output_tensors])


class _GraphSnapshot(NamedTuple):
    """A computation as it was before a pass."""

    nodes: dict[Operation, _NodeState]
    outputs: list[Spec]
    effects: list[Operation]
    subgraphs: dict[tuple[LoweredControlFlow, str], "_GraphSnapshot"]

    @classmethod
    def of(cls, computation: Computation) -> "_GraphSnapshot":
        nodes = {op: _state_of(op) for op in computation.operations()}
        subgraphs = {
            (op, name): cls.of(subgraph)
            for op in nodes
            if isinstance(op, LoweredControlFlow)
            for name, subgraph in op.subgraphs.items()
        }
        return cls(nodes, [tensor.spec for tensor in computation.outputs], list(computation.effects), subgraphs)


_NOTHING = _GraphSnapshot({}, [], [], {})


def _faults(computation: Computation, before: _GraphSnapshot, updates: Computation | None = None) -> Iterator[str]:
    """Yield what is wrong with a computation, and with the in-place `updates` that have been split off it."""
    operations = computation.operations()
    yield from _structure_faults(computation, operations)
    for op in operations:
        if (state := before.nodes.get(op)) != _state_of(op):
            yield from _node_faults(op, state)
        if isinstance(op, LoweredControlFlow):
            for name, subgraph in op.subgraphs.items():
                faults = _faults(subgraph, before.subgraphs.get((op, name), _NOTHING))
                yield from (f"in the {name} of {op.origin.name!r}, {fault}" for fault in faults)
    if updates:  # They have taken some of the outputs with them.
        yield from _faults(updates, before._replace(outputs=[], effects=[]))
    else:
        yield from _output_faults(computation.outputs, before.outputs)
    yield from _effect_faults(computation.effects, before.effects)


def _structure_faults(computation: Computation, operations: Sequence[Operation]) -> Iterator[str]:
    """`operations` come in depth-first post-order, in which only a cycle puts a node before one of its inputs."""
    available = set(computation.inputs)
    for tensor in computation.inputs:
        if tensor.graph is not computation.graph:
            yield f"the input {tensor!r} belongs to another graph"
    for op in operations:
        if op.graph is not computation.graph:
            yield f"{_named(op)} belongs to another graph"
        if isinstance(op, ops.Placeholder):
            yield f"{_named(op)} is read, but is not one of the inputs"
        if not available.issuperset(op.input_tensors):
            yield f"{_named(op)} is part of a cycle"
        available.update(op.output_tensors)


def _node_faults(op: Operation, before: _NodeState | None) -> Iterator[str]:
    """Hold a node's dtypes and shapes to its shape rule. A fault in the rule of a user's op is the run's to report."""
    inputs = [tensor.spec for tensor in op.input_tensors]
    is_refined = before and before.attrs is op.attrs and _all_agree(inputs, before.inputs)
    try:
        if isinstance(op, Check):
            infer_outputs(op.checked, op.checked_specs(inputs))
        inferred = op._output_specs() if op.built_in else [tensor.spec for tensor in op.output_tensors]
    except InvalidArgumentError as error:
        if not is_refined:  # A pass that only learns more about the inputs may uncover the user's own mistake.
            yield f"{_named(op)} refuses its inputs: {error}"
        return
    for tensor, spec in zip(op.output_tensors, inferred, strict=True):
        if not _agree(tensor.spec, spec):
            yield f"{_named(op)} has an output of {tensor.spec}, but its shape rule gives {spec}"


def _output_faults(outputs: Sequence[Tensor], before: Sequence[Spec]) -> Iterator[str]:
    """A pass may append outputs, and may put a variable's value in place of its handle."""
    if len(outputs) < len(before):
        yield f"only {len(outputs)} of {len(before)} outputs are left"
    for position, (tensor, spec) in enumerate(zip(outputs, before, strict=False)):
        is_handle = spec.dtype == dtypes.resource or spec.content is not None
        if not is_handle and not _agree(tensor.spec, spec):
            yield f"output {position} was {spec}, and is now {tensor.spec}"


def _effect_faults(effects: Sequence[Operation], before: Sequence[Operation]) -> Iterator[str]:
    """Each stateful effect must remain, in order: either itself, or a stateful node that has its origin."""
    remaining = (op.origin.name for op in effects if op.stateful)
    for op in before:
        if op.stateful and not isinstance(op, _BECOME_VALUES) and op.origin.name not in remaining:
            yield f"the effect of {_named(op)} is lost, or out of order"


def _agree(first: Spec, second: Spec) -> bool:
    return first.dtype == second.dtype and shapes.compatible(first.shape, second.shape)


def _all_agree(first: Sequence[Spec], second: Sequence[Spec]) -> bool:
    return len(first) == len(second) and all(map(_agree, first, second))


def _named(op: Operation) -> str:
    return f"{op.type} node {op.name!r}"
