"""Lowering a While to a LoweredLoop, with dense tensors for the lists that it fills."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphops.internal_ops.control_flow import LoweredLoop
from graphops.internal_ops.host_control import HostControlFlow
from graphops.passes.control_flow.containers import Containers, Contents, ensured
from graphops.passes.control_flow.scopes import LoweringScope, SubgraphBuilder, UnfitError
from graphops.passes.projections import hoist_projections
from graphops.passes.verifier import run_pass
from ops_registry import Operation, Tensor, constant, ops
from ops_registry.control.functional import Loop
from ops_registry.control.tensor_lists import declared_shape, with_leading
from ops_registry.core import Spec, dtypes, shapes


class _Filling(NamedTuple):
    """A list or a TensorArray that starts empty, and in which each step puts one row."""

    length: Tensor
    place: Tensor
    row: Tensor
    array: ops.TensorArrayV3 | None

    @property
    def spec(self) -> Spec:
        return Spec(self.row.dtype, with_leading(self.length.spec.sizes[0], self.row.shape))


def lower_loop(
    control: HostControlFlow, scope: LoweringScope, containers: Containers
) -> tuple[LoweredLoop, list[Tensor]]:
    """Return the node, and what replaces each output of `control`."""
    op, first = control.op, control.arguments
    assert isinstance(op, Loop)
    body, specs = _body_with_stable_specs(control, op, scope)
    computation, written = body.computation, body.scope.state.written
    following = dict(zip(control.computed, computation.outputs, strict=False))
    counters = {body.arguments[p] for p, value in following.items() if _is_offset_from(value, body.arguments[p])}
    fillings = dict(_fillings(control, body, following, counters, containers))
    carried = [position for position in control.computed if position not in fillings]
    variables = [handle for name in written for handle in control.written if handle.variable_name == name]

    computation.outputs = [
        *(following[position] for position in carried),
        *computation.outputs[len(following) :],
        *(tensor for filling in fillings.values() for tensor in (filling.place, filling.row)),
    ]
    computation.effects = [op for op in computation.effects if op not in {following[p].op for p in fillings}]
    test = SubgraphBuilder(scope, control, op.cond, specs)
    if test.scope.state.written or test.computation.outputs[0].dtype != np.bool_:
        raise UnfitError
    test.computation.outputs = test.computation.outputs[:1]

    def varying(inner: SubgraphBuilder) -> list[Tensor]:
        return [*(inner.arguments[position] for position in carried), *map(inner.scope.variable, variables)]

    steps = {body.arguments[p] for p, value in following.items() if _is_next_to(value, body.arguments[p])}
    run_pass(hoist_projections, computation, set(computation.inputs).difference(varying(body)), steps)
    initial = [*(first[position] for position in carried), *(scope.value_at(control, h) for h in variables)]
    if any(tensor.dtype.hasobject for tensor in initial):
        raise UnfitError
    results = [Spec(t.dtype, t.shape) for t in varying(body)] + [filling.spec for filling in fillings.values()]
    subgraphs = {"test": test.finish(varying(test)), "body": body.finish(varying(body))}
    lengths = [filling.length for filling in fillings.values()]
    node = LoweredLoop(scope.computation.graph, op.origin, initial, lengths, subgraphs, results)

    last = dict(zip([*carried, *written, *fillings], node.output_tensors, strict=True))
    for position, filling in fillings.items():
        last[position] = _container(last[position], filling, scope, containers)
    updates = [last[h.variable_name] if h in variables else scope.value_at(control, h) for h in control.written]
    return node, [last[position] for position in control.computed] + updates


def _body_with_stable_specs(
    control: HostControlFlow, op: Loop, scope: LoweringScope
) -> tuple[SubgraphBuilder, dict[int, Spec]]:
    """Assume the first values' shapes, and forget each size that a step might change."""
    specs = {p: Spec(control.arguments[p].dtype, control.arguments[p].shape) for p in control.computed}
    while True:
        body = SubgraphBuilder(scope, control, op.body, specs)
        results = zip(specs.items(), body.computation.outputs, strict=False)
        relaxed = {p: Spec(spec.dtype, shapes.covering(spec.shape, result.shape)) for (p, spec), result in results}
        if all(relaxed[position].shape == spec.shape for position, spec in specs.items()):
            return body, specs
        specs = relaxed


def _is_offset_from(value: Tensor, base: Tensor) -> bool:
    """Return whether an integer is `base` plus or minus a constant other than zero."""
    if not isinstance(value.op, ops.Add | ops.AddV2 | ops.Sub) or not dtypes.is_in(value.dtype, dtypes.INDICES):
        return False
    return value.op.x is base and value.op.y.spec.has_value and bool(value.op.y.spec.array.all())


def _is_next_to(value: Tensor, base: Tensor) -> bool:
    """Return whether an integer is `base` plus or minus one."""
    return _is_offset_from(value, base) and bool((abs(value.op.input_tensors[1].spec.array) == 1).all())


def _fillings(
    control: HostControlFlow,
    body: SubgraphBuilder,
    following: Mapping[int, Tensor],
    counters: set[Tensor],
    containers: Containers,
) -> Iterator[tuple[int, _Filling]]:
    readers = body.computation.readers()
    for (position, value), result in zip(following.items(), control.output_tensors, strict=False):
        write, before, source = value.op, body.arguments[position], control.arguments[position].op
        if not isinstance(write, ops.TensorListSetItem | ops.TensorArrayWriteV3):
            continue
        if readers[before] != [write] or readers[value] or body.computation.outputs.count(value) > 1:
            raise UnfitError
        with body.computation.building(write.origin):
            if isinstance(write, ops.TensorListSetItem):
                yield position, _list_filling(write, source, result, containers)
            else:
                is_counted = any(write.index is i or _is_offset_from(write.index, i) for i in counters)
                if not is_counted or readers[write.handle] != [write]:  # An element may be written only once.
                    raise UnfitError
                handle = body.outside.get(write.handle)
                yield position, _array_filling(write, source, handle, control, result, containers)


def _list_filling(write: ops.TensorListSetItem, source: Operation, result: Tensor, containers: Containers) -> _Filling:
    if not isinstance(source, ops.TensorListReserve) or write.resize_if_index_out_of_bounds:
        raise UnfitError
    declared = declared_shape(source.element_shape.spec)
    reads = containers.readers[result]
    _check_reads(result, reads, write.item, source.element_dtype, declared, containers)
    return _Filling(source.num_elements, write.index, _kept(write.item, declared, reads), None)


def _array_filling(
    write: ops.TensorArrayWriteV3,
    source: Operation,
    handle: Tensor | None,
    control: HostControlFlow,
    result: Tensor,
    containers: Containers,
) -> _Filling:
    if handle is None or not (array := containers.fixed_array(handle)) or array is not source:
        raise UnfitError
    reads = list(containers.readers[handle])
    reads.remove(control)
    if set(reads) != set(containers.readers[result]):
        raise UnfitError
    declared = () if array.identical_element_shapes else array.element_shape
    _check_reads(result, reads, write.value, array.dtype, declared, containers)
    return _Filling(array.size, write.index, _kept(write.value, array.element_shape, reads), array)


def _kept(row: Tensor, declared: shapes.Shape, reads: Sequence[Operation]) -> Tensor:
    """Return the row to store. Rows that nothing reads may differ in shape, so only their indices are checked."""
    return ensured(row, declared) if reads else constant(np.zeros(0, row.dtype))


def _check_reads(
    result: Tensor,
    reads: Sequence[Operation],
    row: Tensor,
    dtype: dtypes.DType,
    declared: shapes.Shape,
    containers: Containers,
) -> None:
    """Refuse a list that cannot become dense. Its rows must have one shape, by declaration or because it is stacked."""
    is_stacked = any(
        isinstance(op, ops.TensorListStack | ops.TensorListGather | ops.TensorArrayGatherV3) for op in reads
    )
    is_uniform = is_stacked or not reads or row.spec.size is not None or shapes.product(declared) is not None
    if not (is_uniform and row.dtype == dtype and containers.can_be_dense(result, reads, dtype)):
        raise UnfitError


def _container(rows: Tensor, filling: _Filling, scope: LoweringScope, containers: Containers) -> Tensor:
    """Return a stand-in for the filled list or the flow, all of whose readers are about to read `rows`."""
    if filling.array:
        stand_in = constant(0.0, np.float32)
        containers.retire(filling.array)
    else:
        stand_in = ops.TensorListFromTensor(rows, -1).output_handle
    scope.contents[stand_in] = Contents(rows, filling.array.handle if filling.array else None)
    return stand_in
