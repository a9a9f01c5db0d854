"""Shape inference: running an op's shape rule when its node is built, and again when real shapes arrive."""

from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from itertools import repeat
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from ops_registry.core import dtypes, shapes
from ops_registry.core.arrays import as_array
from ops_registry.core.definition.attrs import check_dtype
from ops_registry.core.dtypes import Array, name_of
from ops_registry.core.errors import GraphOpsError, InvalidArgumentError, ResourceExhaustedError
from ops_registry.core.function import FunctionBody
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.spec import MAX_TRACKED_SIZE, NotKnown, Spec, tracked

if TYPE_CHECKING:
    from ops_registry.core.operation import Operation


def check_input_dtypes(op: "Operation") -> None:
    """Hold a node's inputs to the number and the dtypes that its attrs give."""
    layout = op.schema.layout(op.attrs)
    if layout.allowed and layout.input_dtypes == tuple([tensor.spec.dtype for tensor in op.input_tensors]):
        return
    ports = op.schema.each_input(op.attrs)
    if len(ports) != len(op.input_tensors):
        raise InvalidArgumentError(f"it has {len(op.input_tensors)} inputs, but takes {len(ports)}")
    for port, tensor, wanted in zip(ports, op.input_tensors, layout.input_dtypes, strict=True):
        if port.variable:
            check_dtype(port.name, tensor.dtype, port.variable.allowed)
        if tensor.dtype != wanted:
            raise InvalidArgumentError(f"{port.name} is {name_of(tensor.dtype)}, but must be {name_of(wanted)}")


def infer_outputs(op: "Operation", inputs: Sequence[Spec]) -> list[Spec]:
    """Check the input shapes and return a spec for each output."""
    check_deadline()
    schema = op.schema
    try:
        _, output_dtypes, _, ranked = schema.layout(op.attrs)
        specs = _with_ranks(inputs, ranked) if ranked else inputs
        try:
            results = schema.each_result(op.infer(*schema.by_input(specs, op.attrs)))
        except NotKnown:
            return [Spec(dtype, None) for dtype in output_dtypes]
        _check_count("infer", results, output_dtypes)
        return list(map(_as_spec, output_dtypes, results))
    except GraphOpsError as error:
        raise op.blame(error, inputs) from None


def _with_ranks(inputs: Sequence[Spec], ranked: Iterable[tuple[int, Any]]) -> list[Spec]:
    specs = list(inputs)
    for position, port in ranked:
        spec = specs[position]
        if spec.shape is None:
            specs[position] = Spec(spec.dtype, (None,) * port.rank)
        elif len(spec.shape) != port.rank:
            raise InvalidArgumentError(f"{port.name} must have rank {port.rank}, not {len(spec.shape)}")
    return specs


def _as_spec(dtype: dtypes.DType, result: Any) -> Spec:
    if isinstance(result, Spec):
        return result
    return Spec(dtype, None if result is None else shapes.checked(tuple(result)))


def _check_count(method: str, results: Sized, outputs: Sized) -> None:
    if len(results) != len(outputs):
        raise InvalidArgumentError(f"{method} returned {len(results)} results for {len(outputs)} outputs")


@np.errstate(all="ignore")
def evaluate(op: "Operation", inputs: Sequence[Array]) -> list[Array]:
    """Return a node's outputs by its NumPy reference."""
    schema, output_dtypes = op.schema, op.schema.output_dtypes(op.attrs)
    try:
        results = schema.each_result(op.reference(*schema.by_input(inputs, op.attrs)))
        _check_count("reference", results, output_dtypes)
        return list(map(_as_output, results, output_dtypes, repeat(op.built_in)))
    except GraphOpsError as error:
        raise op.origin.blame(error) from None
    except MemoryError as error:
        raise op.origin.blame(ResourceExhaustedError(str(error))) from None
    except Exception as error:
        error.add_note(f"in the reference of the {op.origin.type} node {op.origin.name!r}")
        raise


def evaluate_region(region: FunctionBody, arguments: Sequence[Array]) -> list[Array]:
    """Return a region's outputs by running its nodes one by one on their references."""
    values = {tensor: arguments[position] for tensor, position in region.inputs.items()}
    for op in region.operations():
        inputs = [values[tensor] for tensor in op.input_tensors]
        infer_outputs(op, [Spec(array.dtype, array.shape, array) for array in inputs])
        for tensor, result in zip(op.output_tensors, evaluate(op, inputs), strict=True):
            values.setdefault(tensor, result)
    return [values[tensor] for tensor in region.outputs]


def _as_output(result: object, dtype: dtypes.DType, trusted: bool) -> Array:
    if result is None:
        raise InvalidArgumentError("reference returned None")
    unchecked_strings = dtype == dtypes.string and not (
        trusted and isinstance(result, np.ndarray) and result.dtype == dtype
    )
    return as_array(result, dtype) if unchecked_strings else np.asarray(result, dtype, order="C")


def with_known_values(op: "Operation", inputs: Sequence[Spec], outputs: list[Spec]) -> list[Spec]:
    """Propagate small integer constants through a node, since they may become another tensor's shape."""
    pure = op.built_in and not op.stateful and not op.structural
    if not (pure and inputs and outputs and all(map(_could_be_a_shape, outputs))):
        return outputs
    with suppress(NotKnown, GraphOpsError):  # A bad value is the run's to report: it may yet be fed.
        if all(spec.has_value for spec in inputs):
            return [tracked(value.dtype, value) for value in evaluate(op, [spec.array for spec in inputs])]
        if op.moves_elements and dtypes.is_in(inputs[0].dtype, dtypes.INDICES):
            ports = op.schema.each_input(op.attrs)
            values = [s.array if port.static else s.partial_value for port, s in zip(ports, inputs, strict=True)]
            results = op.reference(*op.schema.by_input(values, op.attrs))
            return [
                tracked(spec.dtype, np.asarray(result, object))
                for spec, result in zip(outputs, op.schema.each_result(results), strict=True)
            ]
    return outputs


def _could_be_a_shape(spec: Spec) -> bool:
    if spec.value is not None or not dtypes.is_in(spec.dtype, dtypes.INDICES):
        return False
    return spec.size is not None and prod(filter(None, spec.concrete_shape)) <= MAX_TRACKED_SIZE
