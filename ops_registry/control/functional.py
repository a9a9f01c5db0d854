"""Ops that run functions: calls, branches and loops. `cond` and `while_loop` build them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import TypeAlias

import numpy as np

from ops_registry.control import tf1 as dataflow
from ops_registry.control.forwarding import Identity
from ops_registry.core import (
    Array,
    DTypesAttr,
    FunctionAttr,
    FunctionsAttr,
    Input,
    Inputs,
    InvalidArgumentError,
    NotKnown,
    Operation,
    ShapesAttr,
    Spec,
    Tensor,
    TypeList,
    TypeVariable,
    attr,
    dtypes,
    outputs,
    port,
    shapes,
)
from ops_registry.core.function import Function, FunctionBody
from ops_registry.core.inference import evaluate_region
from ops_registry.core.limits.deadline import check_deadline

__all__ = [
    "Assert",
    "Case",
    "If",
    "PartitionedCall",
    "StatefulPartitionedCall",
    "StatelessCase",
    "StatelessIf",
    "StatelessWhile",
    "While",
]

RunRegion: TypeAlias = Callable[[FunctionBody, Sequence[Array]], list[Array]]
"""How the reference of an op runs its functions."""


def truth(value: Array) -> bool:
    """A scalar is true unless it is zero or empty; anything larger is true unless it has no elements."""
    return bool(value.item() if value.ndim == 0 else value.size)


class FunctionOp(Operation, registered=False):
    """An op that runs functions. Whatever its name says, it is taken to have effects, as they may."""

    stateful = True


class Call(FunctionOp, registered=False):
    args: Inputs = port(TypeList("Tin", dtypes.ANY))
    _: KW_ONLY
    Tout: DTypesAttr = attr()
    f: FunctionAttr = attr()
    config: str = ""
    config_proto: str = ""
    executor_type: str = ""
    output = outputs(TypeList("Tout"))

    def infer(self, args: tuple[Spec, ...]) -> list[shapes.Shape]:
        return [None] * len(self.Tout)

    def reference(self, args: tuple[Array, ...], run: RunRegion = evaluate_region) -> list[Array]:
        return run(self.f.region, args)


class PartitionedCall(Call):
    """`f(*args)`, which a plan inlines."""


class StatefulPartitionedCall(Call):
    """`f(*args)`, for a function with effects."""


def _declared(output_shapes: Sequence[shapes.Shape], count: int) -> Sequence[shapes.Shape]:
    if not output_shapes:
        raise NotKnown
    shapes.merge_size("the numbers of output_shapes and of outputs", len(output_shapes), count)
    return output_shapes


class Branching(FunctionOp, registered=False):
    """Runs the one of its functions that its first input chooses. The others are not even checked."""

    _: KW_ONLY
    Tout: DTypesAttr = attr()
    output_shapes: ShapesAttr = attr(default=())
    output = outputs(TypeList("Tout"))

    def chosen(self, selector: Array) -> Function:
        raise NotImplementedError

    def infer(self, selector: Spec, input: tuple[Spec, ...]) -> Sequence[shapes.Shape]:
        return _declared(self.output_shapes, len(self.Tout))

    def reference(self, selector: Array, input: tuple[Array, ...], run: RunRegion = evaluate_region) -> list[Array]:
        return run(self.chosen(selector).region, input)


class If(Branching):
    """`then_branch(*input)` if `cond` is true, and otherwise `else_branch(*input)`."""

    cond: Input = port(TypeVariable("Tcond"))
    input: Inputs = port(TypeList("Tin", dtypes.ANY))
    _: KW_ONLY
    then_branch: FunctionAttr = attr()
    else_branch: FunctionAttr = attr()

    def chosen(self, selector: Array) -> Function:
        return self.then_branch if truth(selector) else self.else_branch


class StatelessIf(If):
    """An If whose branches have no effects."""


class Case(Branching):
    """`branches[branch_index](*input)`; an index out of range takes the last branch."""

    branch_index: Input = port(np.int32, rank=0)
    input: Inputs = port(TypeList("Tin", dtypes.ANY))
    _: KW_ONLY
    branches: FunctionsAttr = attr()

    def infer(self, selector: Spec, input: tuple[Spec, ...]) -> Sequence[shapes.Shape]:
        if not self.branches:
            raise InvalidArgumentError("branches must not be empty")
        return super().infer(selector, input)

    def chosen(self, selector: Array) -> Function:
        return self.branches[int(selector) if 0 <= selector < len(self.branches) else -1]


class StatelessCase(Case):
    """A Case whose branches have no effects."""


class Loop(FunctionOp, registered=False):
    input: Inputs = port(TypeList("T", dtypes.ANY))
    _: KW_ONLY
    cond: FunctionAttr = attr()
    body: FunctionAttr = attr()
    output_shapes: ShapesAttr = attr(default=())
    parallel_iterations: int = 10
    output = outputs(TypeList("T"))

    def handed_on(self) -> list[int]:
        """Return the positions of the loop variables that the body leaves as they are."""
        region = self.body.region

        def source(tensor: Tensor) -> int | None:
            while tensor not in region.inputs and isinstance(tensor.op, Identity | dataflow.NextIteration):
                tensor = tensor.op.input_tensors[0]
            return region.inputs.get(tensor)

        results = region.outputs[: len(self.input_tensors)]
        return [position for position, tensor in enumerate(results) if source(tensor) == position]

    def infer(self, input: tuple[Spec, ...]) -> list[Spec]:
        declared = _declared(self.output_shapes or [None] * len(input), len(input)) if input else ()
        return [Spec(spec.dtype, shape, content=spec.content) for spec, shape in zip(input, declared, strict=True)]

    def reference(self, input: Sequence[Array], run: RunRegion = evaluate_region) -> Sequence[Array]:
        while truth(run(self.cond.region, input)[0]):
            check_deadline()
            input = run(self.body.region, input)
        return input


class While(Loop):
    """Replaces `input` with `body(*input)` for as long as `cond(*input)` is true."""


class StatelessWhile(Loop):
    """A While whose functions have no effects."""


class Assert(Operation):
    """Fails the run, showing up to `summarize` elements of each of `data`, unless `condition` is true."""

    condition: Input = port(np.bool_)
    data: Inputs = port(TypeList("T"))
    _: KW_ONLY
    summarize: int = 3

    stateful = True

    def infer(self, condition: Spec, data: tuple[Spec, ...]) -> list[Spec]:
        if condition.size not in (1, None):
            raise InvalidArgumentError("condition must be a scalar")
        return []

    def reference(self, condition: Array, data: tuple[Array, ...]) -> list[Array]:
        if not condition:
            raise InvalidArgumentError(self.message(data))
        return []

    def message(self, data: Sequence[Array]) -> str:
        shown = (array.ravel()[: self.summarize if self.summarize >= 0 else None].tolist() for array in data)
        words = (
            item.decode(errors="replace") if isinstance(item, bytes) else str(item) for row in shown for item in row
        )
        return f"assertion failed: {' '.join(words)}"
