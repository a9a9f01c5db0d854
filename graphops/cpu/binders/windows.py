"""What the binders of ops on images share. Their kernels take three spatial axes, and the channels last."""

from collections.abc import Sequence

import numpy as np

from graphops.cpu.binders.halves import in_single_precision
from graphops.cpu.buffers import Buffer, View
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from graphops.rewrite.computation import Replacement
from ops_registry import Operation
from ops_registry.core import dtypes
from ops_registry.core.dtypes import DType
from ops_registry.windows import Window, Windowed, settings_of

_UNIT_AXIS = Window(size=1, places=1, length=1, stride=1, dilation=1, before=0)


def widen_halves(op: Operation, target: Target) -> Replacement:
    """A lowering: the same op in float32, if it is on half types."""
    if not any(dtypes.is_in(tensor.dtype, dtypes.HALVES) for tensor in op.input_tensors):
        return None
    return in_single_precision(op, lambda *inputs: type(op)(*inputs, **settings_of(op)))


def geometry(op: Windowed, images: Buffer, lengths: Sequence[int]) -> list[int]:
    """Return the table that describes a window's way over images whose channels are last."""
    windows = op.windows(images.shape[1:-1], lengths)
    return [word for window in [_UNIT_AXIS] * (3 - len(windows)) + windows for word in window]


def contiguous(tape: TapeWriter, view: View) -> Buffer:
    buffer = tape.allocate(view.buffer.dtype, view.shape)
    tape.assign(buffer, view)
    return buffer


def zeros(tape: TapeWriter, dtype: DType, shape: Sequence[int]) -> Buffer:
    buffer = tape.allocate(dtype, shape)
    tape.copy(tape.constant(np.zeros((), dtype)).view().broadcast(buffer.shape), buffer.view())
    return buffer


def channels_last(op: Windowed, images: Buffer) -> View:
    return images.view().transposed(op.channels_last)


def deliver(tape: TapeWriter, op: Windowed, images: Buffer, out: Buffer) -> None:
    """Make `out` hold, in the op's format, images whose channels are last."""
    tape.assign(out, images.view().transposed(op.channels_back))
