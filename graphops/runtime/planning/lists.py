"""The steps for each op on a list or a TensorArray: an instruction in `cpu/tape/kernels`, and its fallback."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphops.cpu.tape import list_layout as t
from graphops.runtime.context import Planning
from graphops.runtime.execution.lists import ELEMENT_DTYPES
from graphops.runtime.planning.host_fallback import runners_for
from graphops.runtime.planning.registers import RegisterScope
from graphops.runtime.planning.segments import PythonSegment
from graphops.steps.ir import AssignStep, Host, Instruction, Steps
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.dtypes import DType, name_of
from ops_registry.core.shapes import Shape

_UNKNOWN, _EMPTY = np.array(-1), np.array(0)
_ELEMENT_PORTS = ("item", "tensor", "value")


class ListCall(NamedTuple):
    """An operand is one of the node's tensors, or a constant."""

    kernel: str
    operands: Sequence[Tensor | Array]
    settings: Sequence[int] = ()


def list_steps(op: Operation, scope: RegisterScope, planning: Planning) -> Steps:
    """Return the steps of a node that `staging.is_list_instruction` accepts.

    A TensorArray's flow means nothing, so its op hands on the one that it is given, or else zero.
    """
    kernel, operands, settings = _call(op)
    ports, inputs = dict(zip(op.input_names(), op.input_tensors, strict=True)), list(dict.fromkeys(op.input_tensors))
    given = {tensor for tensor in operands if isinstance(tensor, Tensor)}
    outputs, flows = ([t for t in op.output_tensors if (t in given) == side] for side in (True, False))
    segment = PythonSegment([op], inputs, outputs, runners_for([op], planning))
    instruction = Instruction(
        kernel,
        [scope[operand] if isinstance(operand, Tensor) else scope.registers.constant(operand) for operand in operands],
        Host(segment, scope.of(inputs), scope.of(outputs)),
        settings,
        scope.of(tensor for name, tensor in ports.items() if tensor.dtype.kind == "i" and name not in _ELEMENT_PORTS),
    )
    if not flows:
        return [instruction]
    flow = scope[ports["flow_in"]] if "flow_in" in ports else scope.registers.constant(np.array(0, np.float32))
    return [instruction, AssignStep(scope[flows[0]], flow)]


def _call(op: Operation) -> ListCall:
    match op:
        case ops.EmptyTensorList():
            return _writing("reserve", op.element_dtype, op.handle, op.element_shape, _EMPTY, op.max_num_elements)
        case ops.TensorListReserve():
            return _writing("reserve", op.element_dtype, op.handle, op.element_shape, op.num_elements, _UNKNOWN)
        case ops.TensorArrayV3():
            flags = t.IS_ARRAY | t.GROWS * op.dynamic_size | t.IS_UNIFORM * op.identical_element_shapes
            return _writing("reserve", op.dtype, op.handle, _spelled(op.element_shape), op.size, _UNKNOWN, flags=flags)
        case ops.TensorListFromTensor():
            return _writing("unstack", op.tensor.dtype, op.output_handle, op.element_shape, op.tensor)
        case ops.TensorListSetItem():
            operands = op.input_handle, op.output_handle, op.item, op.index
            return _writing("write", op.item.dtype, *operands, flags=op.resize_if_index_out_of_bounds)
        case ops.TensorArrayWriteV3():
            return _writing("write", op.value.dtype, op.handle, op.handle, op.value, op.index)
        case ops.TensorListPushBack():
            return _writing("push", op.tensor.dtype, op.input_handle, op.output_handle, op.tensor)
        case ops.TensorListScatterIntoExistingList():
            return _writing(
                "scatter", op.tensor.dtype, op.input_handle, op.output_handle, op.tensor, op.indices, flags=1
            )
        case ops.TensorArrayScatterV3():
            return _writing("scatter", op.value.dtype, op.handle, op.handle, op.value, op.indices)
        case ops.TensorListGetItem():
            return _reading("read", op.input_handle, op.item, op.element_shape, op.index)
        case ops.TensorArrayReadV3():
            return _reading("read", op.handle, op.value, _UNKNOWN, op.index)
        case ops.TensorListPopBack():
            popped = op.input_handle, op.output_handle, op.element_shape, _spelled(op.tensor.shape), op.tensor
            return ListCall("list_reads.pop", popped, [_number(op.element_dtype), op.element_dtype.itemsize])
        case ops.TensorListStack():
            return _reading("stack", op.input_handle, op.tensor, op.element_shape, count=op.num_elements)
        case ops.TensorListGather():
            return _reading("gather", op.input_handle, op.values, op.element_shape, op.indices)
        case ops.TensorArrayGatherV3():
            return _reading("gather", op.handle, op.value, _spelled(op.element_shape), op.indices)
        case ops.TensorListConcatV2():
            return _reading("concatenate", op.input_handle, op.tensor, op.element_shape, op.lengths)
        case ops.TensorArrayConcatV3():
            return _reading("concatenate", op.handle, op.value, _UNKNOWN, op.lengths)
    assert isinstance(op, ops.TensorListLength | ops.TensorArraySizeV3)
    return ListCall("list_reads.length", [op.input_tensors[0], op.as_tensor()])


def _writing(name: str, dtype: DType, *operands: Tensor | Array, flags: int = 0) -> ListCall:
    return ListCall(f"list_writes.{name}", operands, [_number(dtype), flags])


def _reading(
    name: str, source: Tensor, result: Tensor, hint: Tensor | Array, *others: Tensor, count: int | None = None
) -> ListCall:
    operands = [source, result, hint, _spelled(result.shape), *others]
    return ListCall(
        f"list_reads.{name}", operands, [_number(result.dtype), result.dtype.itemsize if count is None else count]
    )


def _number(dtype: DType) -> int:
    return ELEMENT_DTYPES.index(name_of(dtype))


def _spelled(shape: Shape) -> Array:
    return _UNKNOWN if shape is None else np.array([-1 if size is None else size for size in shape], np.int64)
