"""Python's view of the registers during a call: turning their cells into arrays, and arrays into cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphops.cpu import convention as c
from graphops.runtime.execution.cells import Cell
from graphops.runtime.execution.lists import as_handle
from graphops.runtime.execution.workspace import Workspace, result_allocator
from graphops.runtime.state.values import MissingValue
from graphops.steps.ir import Register
from ops_registry.core import Array, Spec, dtypes
from ops_registry.core.limits.memory import checked_copy

_OWNED = c.OWN, c.ON_HOST


class Registers:
    """The registers of a call that was given these `inputs`, and these arrays for its placed results."""

    def __init__(self, workspace: Workspace, inputs: Sequence[Array], placed: Sequence[Array]) -> None:
        self._workspace, self._code, self._inputs, self._placed = workspace, workspace.code, inputs, placed
        self._holders: set[Cell] = set()

    def describe_inputs(self) -> None:
        """Fill the cells of the inputs, which native code does itself if they are all NumPy arrays."""
        self._holders.update(self._workspace.describe_inputs(self._inputs))

    def peek(self, register: Register, is_last_use: bool = False) -> Any:
        """Return a register's array, which may be shared but will not change, or else its MissingValue."""
        cell = self._workspace.cell(register)
        if cell.words[c.KIND] == c.LIST:  # It stays in Python, where all that have its handle see one TensorArray.
            self.write(register, as_handle(cell, self._code.device))
        if (kind := cell.words[c.KIND]) in _OWNED:
            buffers = self._workspace.buffers
            may_move = is_last_use and not (buffers and buffers.may_copy(cell.words[c.NBYTES]))
            return cell.take(register.dtype, self._code.device, may_move)
        if kind == c.GIVEN:
            source = cell.words[c.SOURCE]
            array = self._inputs[source] if source < len(self._inputs) else self._code.given[source - len(self._inputs)]
            is_reshaped = cell.words[c.RANK] != c.MISSING and array.shape != cell.shape
            return array.reshape(cell.shape) if is_reshaped else array
        array, cell.held = cell.held, None if is_last_use else cell.held
        return array

    def read(self, register: Register, is_last_use: bool = False) -> Array:
        """Do as `peek` does, but raise the error of a variable that has no value."""
        value: Array | MissingValue = self.peek(register, is_last_use)
        if isinstance(value, MissingValue):
            raise value.error()
        return value

    def spec(self, register: Register, with_value: bool) -> Spec:
        """Return what is known of a register's tensor. It has a value only if the host has that."""
        cell = self._workspace.cell(register)
        if (with_value and not (cell.words[c.ADDRESS] < 0 < cell.words[c.NBYTES])) or cell.words[c.RANK] == c.MISSING:
            return Spec(register.dtype, (value := np.asarray(self.read(register))).shape, value)
        return Spec(register.dtype, cell.shape)

    def write(self, register: Register, array: Array) -> None:
        cell = self._workspace.describe(register, array, c.HELD)
        cell.held = array
        self._holders.add(cell)
        self._workspace.note_growth(cell, getattr(array, "nbytes", 0))
        if register.dtype == dtypes.string and self._code.device.holds_strings and isinstance(array, np.ndarray):
            self._workspace.strings.keep(array, self._workspace.string_roots)

    def results(self) -> list[Array]:
        """End the call, and return its results."""
        workspace, placed = self._workspace, self._placed
        if workspace.buffers:
            workspace.buffers.end_call()
        taken: dict[Register, Array] = {}
        arrays, number = [], 0
        for register, is_private, target, may_be_missing in self._code.results:
            if target and workspace.cell(target).words[c.RANK] != c.MISSING:
                result = self._placed_result(target, placed[number])
                if register == target:
                    taken[register] = result
            elif may_be_missing and workspace.cell(register).words[c.RANK] == c.MISSING:
                result = self.peek(register)
            else:
                is_fresh = register not in taken and workspace.cell(register).words[c.KIND] in _OWNED
                if register not in taken:
                    taken[register] = self._result(register, is_fetched=not may_be_missing)
                result = checked_copy(taken[register]) if is_private and not is_fresh else taken[register]
            if target:
                if result is not placed[number] and not isinstance(result, MissingValue):
                    workspace.allocators[number] = result_allocator(result.shape, result.dtype, register != target)
                number += 1
            arrays.append(result)
        for cell in self._holders:
            cell.let_go()
        workspace.strings.end_call()
        if workspace.queue:
            workspace.restore_cells()
        if workspace.holds_much:
            workspace.free()
        return arrays

    def _result(self, register: Register, is_fetched: bool) -> Array:
        if not (loans := self._workspace.loans):
            return self.read(register, True)
        cell = self._workspace.cell(register)
        if (result := loans.lend(cell, register.dtype, is_fetched)) is None:
            loans.watch(cell, result := self.read(register, True))
        return result

    def _placed_result(self, register: Register, given: Array) -> Array:
        """Return a result that lies in the array that was `given` for it, unless that was too small."""
        cell = self._workspace.cell(register)
        memory: Array = cell.memory.pop(c.BUFFER, given)
        if memory is given and cell.shape == given.shape:
            return given
        result = self._code.device.view(memory, Spec(register.dtype, cell.shape))
        return result.copy() if 2 * result.nbytes < memory.nbytes else result
