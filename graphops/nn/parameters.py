"""A graph's trainable variables and their gradients, which for an embedding are a few rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from graphops import functional
from graphops.autodiff import gradients
from graphops.functional.arguments import as_indices, as_tensor
from graphops.functional.sizes import sizes_of
from ops_registry import Graph, InvalidArgumentError, Operation, Tensor, Variable, ops
from ops_registry.core import Operand, TensorLike, dtypes
from ops_registry.core.function import nested_operations
from ops_registry.core.traversal import sources_first
from ops_registry.state.variables import VariableOp


class RowGradient(NamedTuple):
    """A sparse gradient (IndexedSlices): `rows` at the distinct `indices` of the first axis, and zero elsewhere."""

    indices: Tensor
    rows: Tensor


Gradient: TypeAlias = Tensor | RowGradient
Trained: TypeAlias = Iterable[Tensor] | Mapping[str, Tensor]
"""Variables, as a layer's `variables` or as `trainable_variables` gives them."""


def as_loss(loss: Operand) -> Tensor:
    if not isinstance(loss, Operand):
        raise InvalidArgumentError(f"the loss must be a Tensor, not {loss!r}")
    return loss.as_tensor()


def check_gradients(gradients: Mapping[Tensor, Gradient]) -> None:
    if not isinstance(gradients, Mapping) or not gradients:
        raise InvalidArgumentError(f"gradients must map at least one variable to its gradient, not {gradients!r}")
    for item, gradient in gradients.items():
        if gradient is None:
            raise InvalidArgumentError(f"{item!r} has no gradient")


def handle_of(item: Tensor) -> VariableOp:
    """Return the node that declares a Variable, or a reference variable of TensorFlow 1."""
    if isinstance(item, Variable):
        return item.handle
    if isinstance(item, Tensor) and isinstance(item.op, ops.VariableV2):
        return item.op
    raise InvalidArgumentError(f"{item!r} is not a variable")


def trainable_variables(graph: Graph) -> dict[str, Tensor]:
    """Return the trainable floating-point variables (parameters) of `graph`, by their names in `Session.variables`."""
    handles = {op.variable_name: op for op in reversed(list(graph)) if isinstance(op, VariableOp)}
    return {
        name: _value_of(op)
        for name, op in reversed(handles.items())
        if op.trainable and dtypes.is_in(op.content.dtype, dtypes.FLOATS)
    }


def _value_of(handle: VariableOp) -> Tensor:
    if not isinstance(handle, ops.VarHandleOp):
        return handle.as_tensor()
    reads = (op for op in handle.resource.consumers if isinstance(op, ops.ReadVariableOp) and not op.control_inputs)
    with handle.graph.control_dependencies(None):
        return (next(reads, None) or ops.ReadVariableOp(handle, dtype=handle.dtype)).value


def variable_gradients(loss: Operand, variables: Trained | None = None) -> dict[Tensor, Gradient]:
    """Return the gradient for each of `variables`, or else for each trainable one that `loss` depends on.

    A variable from which `loss` only gathers rows, outside any loop or call, gets a RowGradient.
    """
    loss = as_loss(loss)
    chosen = _listed(trainable_variables(loss.graph) if variables is None else variables)
    ancestors = set(sources_first([loss.op], lambda op: [tensor.op for tensor in op.input_tensors]))
    gathers = {item: _gathers(item, ancestors) for item in {handle_of(item): item for item in chosen}.values()}
    xs = [x for item, found in gathers.items() for x in [op.as_tensor() for op in found] or [item]]
    by_tensor = dict(zip(xs, gradients(loss, xs), strict=True)) if xs else {}

    result: dict[Tensor, Gradient] = {}
    for item, found in gathers.items():
        parts = [(op.input_tensors[1], grad) for op in found if (grad := by_tensor[op.as_tensor()]) is not None]
        if (gradient := _summed_rows(item, parts) if parts else by_tensor.get(item)) is not None:
            result[item] = gradient
        elif variables is not None:
            raise InvalidArgumentError(f"the loss has no gradient for {handle_of(item).variable_name!r}")
    if not result:
        raise InvalidArgumentError(f"{loss!r} depends on no variable that is to be trained")
    return result


def _listed(variables: Trained) -> Iterable[Tensor]:
    if isinstance(variables, Operand) or not isinstance(variables, Iterable):
        raise InvalidArgumentError(f"variables must be a list, such as a layer's `variables`, not {variables!r}")
    return variables.values() if isinstance(variables, Mapping) else variables


def _gathers(item: Tensor, ancestors: set[Operation]) -> list[Operation]:
    """Return the nodes among `ancestors` that use a variable, provided that they all gather its rows."""
    if not isinstance(item, Variable):
        return []
    name = item.handle.variable_name
    if any(isinstance(op, VariableOp) and op.variable_name == name for op in nested_operations(ancestors)):
        return []
    pending = [op.as_tensor() for op in ancestors if isinstance(op, VariableOp) and op.variable_name == name]
    found = []
    while pending:
        for op in filter(ancestors.__contains__, pending.pop().consumers):
            if isinstance(op, ops.ReadVariableOp) or type(op) is ops.Identity:
                pending.append(op.as_tensor())
            elif _gathers_rows(op):
                found.append(op)
            else:
                return []
    return sorted(found, key=lambda op: op.serial)


def _gathers_rows(op: Operation) -> bool:
    if isinstance(op, ops.GatherV2):
        return not op.batch_dims and op.axis.spec.has_value and op.axis.spec.integers == (0,)
    return isinstance(op, ops.ResourceGather) and not op.batch_dims


def _summed_rows(item: Tensor, parts: list[tuple[Tensor, Tensor]]) -> RowGradient:
    with item.graph.building(), item.graph.name_scope("row_gradient"):
        indices = [functional.ravel(as_indices(ids)) for ids, _ in parts]
        rows = [functional.reshape(grad, [functional.size(ids), *sizes_of(item)[1:]]) for ids, grad in parts]
        distinct = ops.Unique(functional.concat(indices))
        totals = ops.UnsortedSegmentSum(functional.concat(rows), distinct.idx, functional.size(distinct.y))
        return RowGradient(distinct.y, totals.output)


def global_norm(gradients: Mapping[Tensor, Gradient]) -> Tensor:
    """Return the global norm: the Euclidean norm of all of `gradients` together, as float64."""
    check_gradients(gradients)
    values = [gradient.rows if isinstance(gradient, RowGradient) else gradient for gradient in gradients.values()]
    # An exploding gradient's square overflows float32.
    wide = [functional.astype(value, np.float64) for value in values]
    return functional.sqrt(ops.AddN([functional.sum(functional.square(value)) for value in wide]))


def clip_by_global_norm(gradients: Mapping[Tensor, Gradient], max_norm: TensorLike) -> dict[Tensor, Gradient]:
    """Gradient clipping: scale all of `gradients` by one factor, so that their global norm is at most `max_norm`."""
    if isinstance(max_norm, int | float | np.number | np.ndarray) and not np.all(max_norm > 0):
        raise InvalidArgumentError(f"max_norm must be positive, not {max_norm}")
    norm = global_norm(gradients)
    with norm.graph.building(), norm.graph.name_scope("clip"):
        factor = functional.minimum(functional.astype(as_tensor(max_norm, np.float64), np.float64) / norm, 1)

        def scaled(value: Tensor) -> Tensor:
            return value * functional.astype(factor, value.dtype)

        return {
            item: RowGradient(grad.indices, scaled(grad.rows)) if isinstance(grad, RowGradient) else scaled(grad)
            for item, grad in gradients.items()
        }
