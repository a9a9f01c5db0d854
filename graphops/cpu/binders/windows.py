"""What the binders of ops on images share. Their kernels take three spatial axes, and the channels last."""

from collections.abc import Sequence

from graphops.cpu.buffers import Buffer, View
from graphops.cpu.writer import TapeWriter
from ops_registry.windows import Window, Windowed

_UNIT_AXIS = Window(size=1, places=1, length=1, stride=1, dilation=1, before=0)


def geometry(op: Windowed, images: Buffer, lengths: Sequence[int]) -> list[int]:
    """Return the table that describes a window's way over images whose channels are last."""
    windows = op.windows(images.shape[1:-1], lengths)
    return [word for window in [_UNIT_AXIS] * (3 - len(windows)) + windows for word in window]


def channels_last(op: Windowed, images: Buffer) -> View:
    return images.view().transposed(op.channels_last)


def deliver(tape: TapeWriter, op: Windowed, images: Buffer, out: Buffer) -> None:
    """Make `out` hold, in the op's format, images whose channels are last."""
    tape.assign(out, images.view().transposed(op.channels_back))
