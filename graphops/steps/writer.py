"""The interface through which binders write a tape, on any device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import prod
from typing import Protocol

import numpy as np

from graphops.steps.arena import ABSOLUTE, ARRAYS, Block
from graphops.steps.buffers import Buffer, View
from graphops.steps.memory import MAX_BYTES, check_fits_in_memory
from graphops.steps.tape import BoundTape
from ops_registry import Operation
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType
from ops_registry.core.scope import Origin
from ops_registry.core.spec import MAX_TRACKED_SIZE


class Listener(Protocol):
    """Observes what is written on a tape, as the profiler does."""

    def begin(self, op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None: ...

    def note(self, arguments: Iterable[object]) -> None:
        """Take note of the arguments of a step."""

    def end(self) -> None: ...

    def finish(self, finish: Callable[[], BoundTape]) -> BoundTape: ...


def is_bookkeeping(specs: Iterable[Spec]) -> bool:
    """Return whether tensors are a few integers or bools each, such as sizes, counters and conditions."""
    return all(spec.dtype.kind in "bi" and spec.size is not None and spec.size <= MAX_TRACKED_SIZE for spec in specs)


class Writer(ABC):
    """Collects the steps of one tape. `origin` is the node whose steps are being added.

    If it `folds_integers`, bookkeeping whose operands are known is computed at once, and takes no step.
    """

    origin: Origin
    listener: Listener | None = None
    folds_integers, may_pause, may_fork = False, True, True
    unrolled_nodes = _input_count = 0
    _unchecked_bytes = MAX_BYTES  # A larger buffer is held to the host's memory.

    def begin(self, op: Operation, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        """Say whose steps come next."""
        self.origin = op.origin
        if self.listener:
            self.listener.begin(op, inputs, outputs)

    def end(self) -> None:
        """Say that a kernel's node has all its steps. A loop or a branch ends when a node outside it begins."""
        if self.listener:
            self.listener.end()

    def input(self, array: Array, known: bool) -> Buffer:
        """Declare the next input. If it is `known`, the tape is only for this value of it."""
        self._input_count += 1
        block = Block(array.nbytes, ARRAYS + self._input_count - 1)
        return Buffer(array.dtype, array.shape, np.array(array) if known else None, block=block)

    def constant(self, array: Array) -> Buffer:
        """Declare a row-major constant, which the tape keeps alive."""
        return Buffer(array.dtype, array.shape, array, block=Block(array.nbytes, ABSOLUTE, contents=array))

    def allocate(self, dtype: DType, shape: Sequence[int], needed: bool = True) -> Buffer:
        """Declare a buffer in the arena. It takes space only between the first and last call that use it."""
        nbytes = prod(shape) * dtype.itemsize
        buffer = Buffer(dtype, tuple(shape), block=Block(nbytes, origin=self.origin), needed=needed)
        if not 0 < nbytes <= self._unchecked_bytes:
            check_fits_in_memory(buffer, self.origin, now=False)  # An idle arena may hold it.
        return buffer

    def copy(self, source: View, target: View) -> None:
        """Add a step that copies between two views of one shape and dtype."""
        here, there = source.buffer, target.buffer
        if here.block is not there.block or here.offset != there.offset or source[1:] != target[1:]:
            self._copy(source, target)  # Otherwise an update in place starts from what is already there.

    def assign(self, out: Buffer, view: View) -> None:
        """Make `out` hold the elements of `view`, without a copy if they already lie in order."""
        if view.is_contiguous:
            out.share(view.buffer, view.start)
        elif out.needed:
            self.copy(view, out.view(view.shape))

    def join(self, parts: Sequence[tuple[Buffer, View]]) -> None:
        """Concatenate: fill a new buffer from some parts, each paired with the view of the buffer that it fills."""
        for part, section in parts:
            self.copy(part.view(), section)

    def fork(self, branches: Sequence[Callable[[], None]]) -> None:
        """Have each function add steps that are independent of the others'."""
        for write in branches:
            write()

    def finish(self, outputs: Sequence[Buffer]) -> BoundTape:
        """Return the tape whose results are `outputs`."""
        return self.listener.finish(partial(self._finish, outputs)) if self.listener else self._finish(outputs)

    @abstractmethod
    def _finish(self, outputs: Sequence[Buffer]) -> BoundTape: ...

    @abstractmethod
    def _copy(self, source: View, target: View) -> None: ...

    def _move_out(self, outputs: Sequence[Buffer]) -> None:
        """Give each result a block of its own, at the bases that follow those of the inputs."""
        for base, buffer in enumerate(outputs, ARRAYS + self._input_count):
            if not buffer.fills_arena_block:
                source, buffer = buffer, self.allocate(buffer.dtype, buffer.shape)
                self.copy(source.view(), buffer.view())
            buffer.block.base = base
