"""Binders for the rearrangements of axes before and after an Einsum's matrix product."""

from graphops.internal_ops.shaping import GroupAxes, UngroupAxes
from graphops.steps.buffers import Buffer, View
from graphops.steps.dispatch import without_kernels
from graphops.steps.views.movement import clear
from graphops.steps.writer import Writer
from ops_registry.linalg.einsum import ELLIPSIS, Equation, axes_by_label


def _by_labels(buffer: Buffer, subscripts: str, labels: str) -> View:
    """View the axes of the ellipsis, then one for each label, which is a diagonal if the label repeats."""
    whole, axes = buffer.view(), axes_by_label(subscripts, buffer.rank)
    walks = [[axis] for axis in axes[ELLIPSIS]] + [axes[label] for label in labels]
    strides = tuple(sum(whole.strides[axis] for axis in walk) for walk in walks)
    return View(buffer, tuple(whole.shape[walk[0]] for walk in walks), strides)


@without_kernels(GroupAxes)
def group(op: GroupAxes, tape: Writer, x: Buffer, y: Buffer) -> None:
    tape.assign(y, _by_labels(x, op.subscripts, "".join(op.groups)))


@without_kernels(UngroupAxes)
def ungroup(op: UngroupAxes, tape: Writer, values: Buffer, inputs: tuple[Buffer, ...], y: Buffer) -> None:
    subscripts = Equation.parse(op.equation).output
    target = _by_labels(y, subscripts, op.labels)
    if len(target.shape) < y.rank:  # Only a diagonal gets values.
        clear(tape, y)
    elif target.is_contiguous:
        y.share(values)
        return
    tape.copy(values.view(target.shape), target)
