"""A tape for a GPU: launches, which replay as one CUDA graph."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import current_thread, main_thread
from typing import Any, NamedTuple, cast

import numpy as np

from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.driver.interface import Driver
from graphops.cuda.driver.memory import Allocation
from graphops.cuda.tape.convention import CULPRIT, FAILED, FAULT_WORDS
from graphops.steps.arena import ARENA, ARRAYS, Block
from graphops.steps.buffers import Buffer
from graphops.steps.tape import Blame, Commit
from graphops.steps.uninterrupted import run_uninterrupted
from ops_registry import ResourceExhaustedError
from ops_registry.core import Array
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.scope import Origin

_MOST_GRAPHS = 8
_BYTES_PER_STEP = 1500


class BlockOffset(NamedTuple):
    block: Block
    offset: int

    def address(self, bases: Sequence[int]) -> int:
        return bases[self.block.base] + self.block.start + self.offset


class Launch(NamedTuple):
    action: Callable[..., None]
    arguments: list[Any]


class GpuTape:
    """A bound list of launches.

    A CUDA graph holds addresses, so one is recorded on the second run that has the same arena, inputs and results.
    """

    def __init__(
        self,
        driver: Driver,
        steps: Sequence[Launch],
        arena_bytes: int,
        constants: DeviceArray,
        results: Sequence[Buffer],
        faults: tuple[BlockOffset, Sequence[Blame]],
        hungriest: Origin | None,
        may_record: bool,
    ) -> None:
        self.driver, self.steps, self.arena_bytes = driver, steps, arena_bytes
        self._constants, self._results, (self._slots, self._blames) = constants, results, faults
        self._hungriest, self._may_record = hungriest, may_record
        self._read = {place.block.base for step in steps for place in step.arguments if isinstance(place, BlockOffset)}
        self._graphs: dict[tuple[int, ...], Callable[[], None] | None] = {}

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_STEP * len(self.steps) + self._constants.nbytes + 2000

    def run(self, inputs: Sequence[Array], arenas: object, commit: Commit | None = None) -> list[Array]:
        """The results may not have been computed yet, unless a step checks its data."""
        check_deadline()
        if commit is None or current_thread() is not main_thread():  # Only that thread runs signal handlers.
            return self._run(inputs, commit)
        results: list[Array] = []
        run_uninterrupted(lambda: results.extend(self._run(inputs, commit)))
        return results

    def _run(self, inputs: Sequence[Array], commit: Commit | None) -> list[Array]:
        driver = self.driver
        arrays = [array if isinstance(array, DeviceArray) else DeviceArray.mirroring(driver, array) for array in inputs]
        with driver.in_use():
            try:
                arena = self._new_arena()
                made = [DeviceArray.empty(driver, out.shape, out.dtype) for out in self._results if not out.has_value]
                numbered = enumerate([*arrays, *made], ARRAYS)
                bases = (0, arena.address, *(array.address if base in self._read else 0 for base, array in numbered))
            except ResourceExhaustedError as error:
                raise (self._hungriest.blame(error) if self._hungriest else error) from None
            if commit:
                commit()
            self._replay(bases)
            self._check(bases, arrays)
        computed = iter(made)
        return [out.array.copy() if out.has_value else cast(Array, next(computed)) for out in self._results]

    def _new_arena(self) -> Allocation:
        return self.driver.pool.take(self.arena_bytes)

    def _replay(self, bases: tuple[int, ...]) -> None:
        graph, is_known = self._graphs.get(bases), bases in self._graphs
        if is_known and graph is None and self._may_record and len(self.steps) > 1:
            graph = self.driver.record(partial(_launch, self.driver, self.steps, self._slots, bases))
        self._graphs.pop(bases, None)
        self._graphs[bases] = graph
        if len(self._graphs) > _MOST_GRAPHS:
            del self._graphs[next(iter(self._graphs))]
        if graph:
            graph()
        else:
            _launch(self.driver, self.steps, self._slots, bases)

    def _check(self, bases: Sequence[int], inputs: Sequence[DeviceArray]) -> None:
        def view(buffer: Buffer) -> Array:
            array, base = np.empty(buffer.shape, buffer.dtype), buffer.block.base
            start = inputs[base - ARRAYS].address if ARENA < base < ARRAYS + len(inputs) else bases[base]
            self.driver.download(array, start + buffer.block.start + buffer.offset)
            return array

        if self._blames:
            slots = np.empty((len(self._blames), FAULT_WORDS), np.int64)
            self.driver.download(slots, self._slots.address(bases))
            for first in slots[:, FAILED].nonzero()[0][:1]:
                raise self._blames[first].error(slots[first, CULPRIT], view)


def _launch(driver: Driver, steps: Sequence[Launch], slots: BlockOffset, bases: Sequence[int]) -> None:
    if slots.block.nbytes:
        driver.fill(slots.address(bases), 0, slots.block.nbytes)
    for action, arguments in steps:
        action(*[value.address(bases) if type(value) is BlockOffset else value for value in arguments])
