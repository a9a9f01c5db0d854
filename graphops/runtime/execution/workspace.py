"""A Workspace: all that one call of a program changes, other than its arena. Later calls use it again."""

from collections.abc import Callable, Iterator, Sequence
from ctypes import addressof, c_int64
from functools import partial
from math import prod
from typing import Any, TypeAlias
from weakref import ref

import numpy as np

from graphops.cpu import convention as c
from graphops.cpu.tape.queueing import QueueingEncoder
from graphops.cpu.threads.pool import POOL
from graphops.runtime.execution.cells import WORTH_TAKING, Cell
from graphops.runtime.execution.code import Code
from graphops.runtime.execution.loans import Loans
from graphops.runtime.execution.string_heap import StringHeap, words_at, words_of
from graphops.runtime.state.values import MissingValue
from graphops.steps import convention as tapes
from graphops.steps.ir import Register
from graphops.steps.memory import address_of, aligned_empty
from graphops.steps.tape import Tape
from ops_registry.core import Array, dtypes
from ops_registry.core.dtypes import DType
from ops_registry.core.limits.memory import LARGE_BYTES

Frame: TypeAlias = Any
"""The words of a frame in native memory."""

_WORTH_ALIGNING = 1024  # bytes; aligning a smaller result would cost more than it gains
_WORTH_FREEING, _KEPT_BYTES = 64 << 10, 32 << 20


class Workspace:
    """The slots, the cells and the frame of a program, and its own slots for each variant of each segment's tape.

    `allocators` make the placed results, in the shapes that they had in the last call.
    """

    def __init__(self, code: Code) -> None:
        self.code, encoded, engine = code, code.encoded, code.engine
        self.words, image = np.array(encoded.words, np.int64), encoded.slots.image()
        self.slots, self.cells, self.queue = image.data, dict[int, Cell](), code.device.new_queue()
        self.slots[tapes.SELF], self.buffers = address_of(image), self.queue.buffers if self.queue else None
        self.loans = Loans(code.device) if self.queue else None
        for slot in (*range(c.REGISTERS, c.REGISTERS + len(code.registers)), *encoded.arenas):
            cell = Cell()
            self.cells[cell.address], self.slots[slot] = cell, cell.address
        self._used = encoded.used if isinstance(encoded, QueueingEncoder) else None
        self._first_cells = image[c.REGISTERS : c.REGISTERS + len(code.registers)].copy().data
        self._resting: list[ref[Array] | None] = [None] * code.inputs  # the inputs that are read where they lie
        for source, (register, array) in enumerate(code.constants.items(), code.inputs):
            self.describe(register, array, c.GIVEN, source)

        itemsizes = [register.dtype.itemsize for register in code.registers[: code.inputs + len(code.placed)]]
        settings: Any = (c_int64 * (c.ITEMSIZES + len(itemsizes)))()
        self.settings = settings
        settings[c.THREADS], settings[c.POOL], settings[c.WALK] = engine.threads, POOL.address, engine.walker.address
        settings[c.SHARE] = engine.team.share.address if engine.team else 0
        settings[c.FIRST_STEP], settings[c.FIRST_SLOTS] = address_of(self.words), address_of(image)
        settings[c.INPUT_COUNT], settings[c.ITEMSIZES :] = code.inputs, itemsizes
        settings[c.ARRAY_TYPE] = 0 if self.queue else id(np.ndarray)
        settings[c.QUEUE] = self.queue.address if self.queue else 0
        self.strings = StringHeap(settings)
        self.frame = (c_int64 * c.FRAME_WORDS)()
        self.frame[c.SETTINGS], self.address = addressof(settings), addressof(self.frame)

        self.start = partial(engine.start, self.address)
        self.walk: Callable[[], int] = partial(engine.walk, self.address)
        self.placed = frozenset(map(self.cell, code.placed))
        self.allocators = [result_allocator((0,), register.dtype) for register in code.placed]
        self.variants: dict[int, dict[Tape, Array]] = {}  # by the slot that has the first of them
        self._large: set[Cell] = set()

    def cell(self, register: Register) -> Cell:
        return self.cells[self.slots[c.REGISTERS + register.number]]

    def position(self, frame: Frame) -> int:
        """Return the position of the program's step that a frame is at, or within."""
        return int((frame[c.CALLER] or frame[c.STEP]) - self.settings[c.FIRST_STEP]) // 8

    def flush(self) -> None:
        """Start any work that is queued. That must precede whatever reads or frees the memory that it uses."""
        if self.queue:
            self.queue.flush()

    def describe(self, register: Register, array: Array | MissingValue, kind: int, source: int = 0) -> Cell:
        """Have a register's cell stand for an array. It goes to another device only if a native step uses it."""
        cell, device, owner, address = self.cell(register), self.code.device, None, 0
        if not isinstance(array, MissingValue) and (self._used is None or register in self._used):
            if array.dtype.hasobject:
                address = device.locate(array) if device.holds_strings and array.dtype == dtypes.string else 0
            elif self.buffers and register not in self.code.overwritten:
                owner, address = self.buffers.locate(array, cell.address)
            else:
                address = device.locate(array)
        cell.describe(array, kind, source, owner, address)
        return cell

    def describe_inputs(self, arrays: Sequence[Array]) -> list[Cell]:
        """Fill the first cells, which are the inputs', and return those that change. A GPU's weights seldom do."""
        changed = []
        for number, (cell, last, array) in enumerate(zip(self.cells.values(), self._resting, arrays, strict=False)):
            if last is None or last() is not array or cell.words[c.KIND] != c.GIVEN:
                changed.append(self.describe(self.code.registers[number], array, c.GIVEN, number))
                is_resting = cell.memory.get(c.ADDRESS) is array and not isinstance(array, np.ndarray)
                self._resting[number] = ref(array) if is_resting else None
        return changed

    def restore_cells(self) -> None:
        """Give each register its first cell again, so that the next call's commands have the same addresses."""
        self.slots[c.REGISTERS : c.REGISTERS + len(self._first_cells)] = self._first_cells

    def link(self, first: int, variants: Sequence[Tape]) -> None:
        """Make these the variants whose list starts in the slot `first`. The walker tries the last one first."""
        old = self.variants.get(first, {})
        self.variants[first] = {tape: old[tape] if tape in old else self._slots_for(tape) for tape in variants}
        self.slots[first] = 0
        for slots in self.variants[first].values():
            slots[tapes.NEXT], self.slots[first] = self.slots[first], int(slots[tapes.SELF])

    def variant_at(self, address: int) -> tuple[Tape, Array]:
        """Return the variant whose slots are at an address."""
        variants = (variant for variants in self.variants.values() for variant in variants.items())
        return next((tape, slots) for tape, slots in variants if slots[tapes.SELF] == address)

    def string_roots(self) -> Iterator[Array]:
        """Yield all the words of the registers that may be strings. Those that nothing will read again do no harm."""
        for register in self.code.registers:
            if register.dtype.hasobject:
                cell = self.cell(register)
                if cell.words[c.KIND] in (c.OWN, c.LIST):
                    yield words_at(cell.words[c.BUFFER], cell.words[c.CAPACITY])
                elif register.dtype == dtypes.string and isinstance(cell.held, np.ndarray):
                    yield words_of(cell.held)

    def note_growth(self, cell: Cell, nbytes: int) -> None:
        if nbytes >= _WORTH_FREEING and cell.address in self.cells:
            self._large.add(cell)

    @property
    def large_bytes(self) -> int:
        """The memory of the cells that are worth freeing."""
        return sum(cell.nbytes for cell in self._large) if self._large else 0

    @property
    def idle_bytes(self) -> int:
        """The memory that `free_idle` would let go of."""
        return self.large_bytes + self.buffers.large_bytes if self.buffers else self.large_bytes

    @property
    def holds_much(self) -> bool:
        return self.large_bytes > _KEPT_BYTES

    def free(self, position: int | None = None) -> None:
        """Free the large cells that no outer step needs from this position on, or else all of them."""
        finished = set(self._large)
        if position is not None:
            finished &= {self.cell(register) for register, last in self.code.last_positions.items() if last < position}
        for cell in finished:
            cell.clear()
        self._large -= finished

    def free_idle(self) -> None:
        """Free all large memory, between two calls."""
        self.free()
        if self.buffers:
            self.buffers.free()

    def _slots_for(self, tape: Tape) -> Array:
        slots = tape.slots.copy()
        slots[tapes.SELF], slots[tapes.TAPE] = address_of(slots), address_of(tape.words)
        slots[tapes.CANCEL] = addressof(self.settings) + 8 * c.CANCEL
        return slots


def result_allocator(shape: tuple[int, ...], dtype: DType, is_copied: bool = False) -> Callable[[], Array]:
    """Return what makes the array for a result, or an empty one if that is large.

    A result that would be copied there is then taken from its cell. Any other is held to the memory limit first.
    """
    nbytes = prod(shape) * dtype.itemsize
    if nbytes >= (WORTH_TAKING if is_copied else LARGE_BYTES):
        return partial(np.empty, 0, dtype)
    return partial(np.empty, shape, dtype) if nbytes < _WORTH_ALIGNING else partial(aligned_empty, shape, dtype, nbytes)
