"""Handing a convolution, or a gradient of one, to cuDNN."""

from math import prod

from graphops.cuda.driver.dnn import WORKSPACE_ALIGNMENT, Dnn, Problem, Role, may_pad_evenly
from graphops.cuda.ops.nn.windows import LIMIT, Operands
from graphops.cuda.tape.writer import GpuWriter
from graphops.internal_ops.convolution import outputs_first
from graphops.steps.views.movement import contiguous
from graphops.steps.views.windows import extent
from ops_registry.core import dtypes
from ops_registry.core.sizes import hint_of, maximum, minimum

_LEAST_SPARE_BYTES, _MOST_SPARE_BYTES = 16 << 10, 32 << 20
_SPARE_COPIES = 16
_BYTE = dtypes.as_dtype("uint8")


def _workspace_bytes(operand_bytes: int) -> int:
    """Some engines copy each tensor to another layout. Others need room for partial sums, or for padded channels."""
    return operand_bytes + minimum(_LEAST_SPARE_BYTES + _SPARE_COPIES * operand_bytes, _MOST_SPARE_BYTES)


def convolve_on(dnn: Dnn, tape: GpuWriter, role: Role, operands: Operands) -> bool:
    """Add the steps, and return whether cuDNN can take them.

    It is asked about the traced sizes. Below `LIMIT` it has an engine for all sizes if it has one for any, unless they
    make the padding uneven. That is guarded, so it is then asked again.
    """
    op, images, filter, convolved, windows = operands
    dtype, weights = dtypes.name_of(images.dtype), filter.transposed(outputs_first(op))
    batch, channels, depth, outputs = images.shape[0], operands.channels, *filter.shape[-2:]
    padded = batch * channels * prod(maximum(extent(axis), axis.size + 2 * axis.before) for axis in windows)
    if not all(count < LIMIT for count in (padded, filter.buffer.count, convolved.count)):
        return False
    on_tensor_cores = dtype != "float32" or tape.precision == "tf32"
    layout = op.data_format.endswith("C"), all(map(may_pad_evenly, windows))
    problem = Problem(role, dtype, on_tensor_cores, *layout, batch, channels, outputs, depth, tuple(windows))
    room = _workspace_bytes(images.nbytes + filter.buffer.nbytes + convolved.nbytes)
    traced = problem.resized(list(map(hint_of, problem.sizes)))
    if not dnn.supports(traced, hint_of(room)):
        return False

    def launch(images: int, filter: int, convolved: int, workspace: int, room: int, *sizes: int) -> None:
        workspace += -workspace % WORKSPACE_ALIGNMENT
        dnn.convolve(traced.resized(sizes), (images, filter, convolved), workspace, room)

    is_written = role is Role.TO_FILTER
    laid_out = tape.allocate(images.dtype, weights.shape) if is_written else contiguous(tape, weights)
    workspace = tape.allocate(_BYTE, (room + WORKSPACE_ALIGNMENT,))
    tape.add_product("cudnn", images.dtype, launch, images, laid_out, convolved, workspace, room, *problem.sizes)
    if is_written:
        tape.copy(laid_out.view(), weights)
    return True
