"""Activity analysis: finding the tensors that vary with the ones that a gradient is asked for."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from ops_registry import InvalidArgumentError, Operation, Tensor, ops
from ops_registry.control.functional import Branching, FunctionOp, Loop
from ops_registry.core import dtypes
from ops_registry.core.dtypes import DType
from ops_registry.core.function import MAX_NESTING, Function

Varying: TypeAlias = dict[Tensor, DType]
"""Tensors, each with the dtype of the numbers in it, which a handle or a list does not tell by itself."""

Positions: TypeAlias = dict[int, DType]
"""The same, for some of a node's inputs or outputs."""


def varying_from(xs: Mapping[Tensor, DType], order: Sequence[Operation]) -> Varying:
    """Return `xs` and the outputs of the nodes in `order` that vary with them."""
    varying, may_have_cycles = dict(xs), any(op.structural for op in order)
    while True:
        count = len(varying)
        for op in order:
            if inputs := positions_in(op.input_tensors, varying):
                varying.update((op.output_tensors[at], dtype) for at, dtype in varying_outputs(op, inputs).items())
        if not may_have_cycles or len(varying) == count:
            return varying


def positions_in(tensors: Sequence[Tensor], varying: Varying) -> Positions:
    return {position: varying[tensor] for position, tensor in enumerate(tensors) if tensor in varying}


def varying_outputs(op: Operation, inputs: Positions) -> Positions:
    """Return the outputs that vary, given the inputs that do."""
    if isinstance(op, ops.IdentityN):
        return inputs
    if isinstance(op, FunctionOp):
        check_functions(op)
    if isinstance(op, Loop):
        while (found := _varying_results(op.body, inputs) | inputs) != inputs:
            inputs = found
        return inputs
    if isinstance(op, FunctionOp):
        first = first_argument(op)
        arguments = {position - first: dtype for position, dtype in inputs.items() if position >= first}
        return dict(item for function in op.functions() for item in _varying_results(function, arguments).items())
    held = next(iter(inputs.values()))
    return {
        y.index: y.dtype if dtypes.is_in(y.dtype, dtypes.INEXACT) else held
        for y in op.output_tensors
        if not dtypes.is_in(y.dtype, dtypes.VALUES - dtypes.INEXACT)  # Integers, bools and strings are not smooth.
    }


def _varying_results(function: Function, arguments: Positions) -> Positions:
    region = function.region
    xs = {tensor: arguments[position] for tensor, position in region.inputs.items() if position in arguments}
    return positions_in(region.outputs, varying_from(xs, region.operations()))


def first_argument(op: FunctionOp) -> int:
    """Return the position of the input that is its functions' first argument."""
    return int(isinstance(op, Branching))


def check_functions(op: FunctionOp) -> None:
    """Refuse functions from a damaged file, which no walk could get through."""
    for function in op.functions():
        region, results = function.region, 1 if function is op.attrs.get("cond") else len(op.output_tensors)
        if region.arity > len(op.input_tensors) - first_argument(op) or len(region.outputs) != results:
            raise op.origin.blame(InvalidArgumentError(f"its inputs or outputs do not fit {function!r}"))
    level = set(op.functions())
    for _ in range(MAX_NESTING):
        level = {inner for function in level for node in function.region.operations() for inner in node.functions()}
    if level:
        problem = f"functions are nested more than {MAX_NESTING} deep, or one calls itself"
        raise op.origin.blame(InvalidArgumentError(problem))
