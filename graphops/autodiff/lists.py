"""The gradients of the ops on lists of tensors.

An op that only reads a list gives an Update of the list's gradient, so a loop pays for the elements it reads.
"""

from graphops.autodiff.backward import GradientRequest, Terms, input_gradients
from graphops.autodiff.terms import ANY_SHAPE, element_like, fitted, zeros_for
from ops_registry import Tensor, UnimplementedError, ops
from ops_registry.core import Operand, dtypes


def _element_shape(rows: Tensor) -> Tensor:
    return ops.Shape(rows).output[1:]


def _positions(rows: Tensor) -> Tensor:
    return ops.Range(0, ops.Shape(rows).output[0], 1).output


def _rows_like(handle: Tensor, indices: Tensor, like: Tensor) -> Tensor:
    """Return elements of a list's gradient, in the shape of `like`."""
    _check_flat(like)
    return ops.TensorListGather(handle, indices, _element_shape(like), element_dtype=like.dtype).values


def _with_rows_added(handle: Tensor, indices: Tensor, rows: Tensor) -> Operand:
    """The indices must differ from each other."""
    return ops.TensorListScatterIntoExistingList(handle, _rows_like(handle, indices, rows) + rows, indices)


def _check_flat(element: Tensor) -> None:
    if not dtypes.is_in(element.dtype, dtypes.FLOATS):
        raise UnimplementedError("gradients pass only through lists of floating-point tensors")


def _as_long_as(original: Tensor, handle: Operand) -> Tensor:
    return ops.TensorListResize(handle, ops.TensorListLength(original)).output_handle


@input_gradients.register
def _get_item(op: ops.TensorListGetItem, request: GradientRequest) -> Terms:
    _check_flat(grad := request.grads[0])

    def update(handle: Tensor) -> Operand:
        return ops.TensorListSetItem(handle, op.index, ops.AddN([element_like(handle, op.index, grad), grad]))

    return [(op.input_handle, update)]


@input_gradients.register
def _stack(op: ops.TensorListStack, request: GradientRequest) -> Terms:
    _check_flat(grad := request.grads[0])
    return [(op.input_handle, lambda handle: _with_rows_added(handle, _positions(grad), grad))]


@input_gradients.register
def _gather(op: ops.TensorListGather, request: GradientRequest) -> Terms:
    _check_flat(grad := request.grads[0])
    indices, segments = ops.Unique(op.indices)
    rows = ops.UnsortedSegmentSum(grad, segments, ops.Size(indices)).output
    return [(op.input_handle, lambda handle: _with_rows_added(handle, indices, rows))]


def _joined_like(handle: Tensor, lengths: Tensor, like: Tensor) -> Tensor:
    _check_flat(like)
    shape = ops.ConcatV2([[-1], _element_shape(like)], 0)
    return fitted(ops.TensorListConcatV2(handle, shape, lengths, element_dtype=like.dtype).tensor, like)


@input_gradients.register
def _concat(op: ops.TensorListConcatV2, request: GradientRequest) -> Terms:
    _check_flat(grad := request.grads[0])

    def update(handle: Tensor) -> Operand:
        return ops.TensorListSplit(_joined_like(handle, op.lengths, grad) + grad, ANY_SHAPE, op.lengths)

    return [(op.input_handle, update)]


@input_gradients.register
def _split(op: ops.TensorListSplit, request: GradientRequest) -> Terms:
    return [(op.tensor, _joined_like(request.grads[0], op.lengths, op.tensor))]


@input_gradients.register
def _from_tensor(op: ops.TensorListFromTensor, request: GradientRequest) -> Terms:
    return [(op.tensor, _rows_like(request.grads[0], _positions(op.tensor), op.tensor))]


@input_gradients.register
def _set_item(op: ops.TensorListSetItem, request: GradientRequest) -> Terms:
    _check_flat(op.item)
    grad = request.grads[0]
    before = ops.TensorListSetItem(grad, op.index, ops.ZerosLike(op.item)).output_handle
    return [
        (op.item, element_like(grad, op.index, op.item)),
        (op.input_handle, _as_long_as(op.input_handle, before) if op.resize_if_index_out_of_bounds else before),
    ]


@input_gradients.register
def _push_back(op: ops.TensorListPushBack, request: GradientRequest) -> Terms:
    _check_flat(op.tensor)
    before, last = ops.TensorListPopBack(request.grads[0], ops.Shape(op.tensor), element_dtype=op.tensor.dtype)
    return [(op.input_handle, before), (op.tensor, fitted(last, op.tensor))]


@input_gradients.register
def _pop_back(op: ops.TensorListPopBack, request: GradientRequest) -> Terms:
    _check_flat(op.tensor)
    rest, last = (request.grads[y.index] if y.index in request.grads else zeros_for(y, op.element_dtype) for y in op)
    return [(op.input_handle, ops.TensorListPushBack(rest, last).output_handle)]


@input_gradients.register
def _resize(op: ops.TensorListResize, request: GradientRequest) -> Terms:
    return [(op.input_handle, _as_long_as(op.input_handle, request.grads[0]))]


def _scattered_rows(grad: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    """Of the rows that share an index, only the last is in the list."""
    positions = _positions(rows)
    writers = ops.TensorListScatterV2(positions, indices, ANY_SHAPE, -1)
    last = ops.TensorListGather(writers, indices, _element_shape(positions), element_dtype=positions.dtype)
    return ops.Select(ops.Equal(last, positions), _rows_like(grad, indices, rows), ops.ZerosLike(rows)).output


@input_gradients.register
def _scatter(op: ops.TensorListScatterV2, request: GradientRequest) -> Terms:
    return [(op.tensor, _scattered_rows(request.grads[0], op.indices, op.tensor))]


@input_gradients.register
def _scatter_into(op: ops.TensorListScatterIntoExistingList, request: GradientRequest) -> Terms:
    grad = request.grads[0]
    rows = _scattered_rows(grad, op.indices, op.tensor)
    before = ops.TensorListScatterIntoExistingList(grad, ops.ZerosLike(op.tensor), op.indices)
    return [(op.tensor, rows), (op.input_handle, _as_long_as(op.input_handle, before))]
